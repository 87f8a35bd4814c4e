//! A graph that wraps another, and runs fakes in place of some of its nodes.

use std::{collections::BTreeMap, fmt, sync::Arc};

use super::{
    call::FakeCall,
    next::{self, Next},
    output::FakeOutput,
};
use crate::{
    engine::{
        ctx::Ctx,
        graph::{
            Graph, Job, NodeName, cache::NodeCache, node_types::NodeTypes, policy::Policy,
            slot::Slot, targets::Targets, topology::Topology, wiring::Wiring,
        },
    },
    error::{ErrorKind, NodeError},
    state::{GraphState, flow::Flow, write_set::WriteSet},
    util::{codec::Blob, future::BoxFuture},
};

type Update<G> = <<G as Graph>::State as GraphState>::Update;
type CallOf<G> = FakeCall<<G as Graph>::State, <G as Graph>::Context>;
type FakeResult<G> = Result<(Update<G>, Option<Next<<G as Graph>::Node>>), NodeError>;
type Fake<G> = dyn Fn(CallOf<G>) -> BoxFuture<'static, FakeResult<G>> + Send + Sync;

/// The graph `G` with fakes in place of some of its nodes, which may be functions, values or
/// subgraphs. It is a [`Graph`] with the same state, context and node enum, and it reads and writes
/// the same threads.
///
/// A fake replaces only the node's body, which for a subgraph includes its `#[input]` and
/// `#[output]`. The node's edges, routers and other attributes are the real ones. Results of
/// `#[cache]` are kept apart from those of `G`.
///
/// ```
/// use stategraph::{prelude::*, testing::Faked};
///
/// #[derive(GraphState, Clone, Debug, Default)]
/// struct Order { items: u32, total: u32 }
///
/// fn charge(_: &Order) -> Result<OrderUpdate, NodeError> { Err("the bank is closed".into()) }
///
/// graph! { Shop<Order> { nodes { charge } START -> charge -> END; } }
///
/// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
/// let shop = Faked::new(Shop::new())
///     .node(ShopNode::Charge, |order| Order::update().total(order.items * 5));
/// assert_eq!(shop.invoke(Order::update().items(2)).await?.total, 10);
/// # Ok(()) }
/// ```
///
/// # Limits
/// - The real graph is still built, so its `new` needs a value for each node that is a value, even
///   though a faked one never runs. Where that value is hard to make, make the graph generic over
///   its type, and pass a small type of your own.
/// - Only the graph's own nodes can be faked, and not those inside a subgraph. A `Faked<Child>`
///   does not fit a node that is declared as a `Child`.
/// - The fake of a subgraph reads and writes the parent's state.
/// - A fake may write fields that its node does not declare. A conflict then fails the step at run
///   time.
/// - A fake must set the fields that its node sets, or a later node fails with
///   [`ErrorKind::UnsetField`].
#[derive(Clone)]
pub struct Faked<G: Graph> {
    graph: G,
    /// By the node's index.
    fakes: BTreeMap<usize, Arc<Fake<G>>>,
    cache: Arc<NodeCache>,
}

impl<G: Graph> Faked<G> {
    /// `graph`, with no fake yet.
    pub fn new(graph: G) -> Self {
        Self {
            graph,
            fakes: BTreeMap::new(),
            cache: Arc::default(),
        }
    }

    /// Runs `fake` on the state in place of `node`, or of its earlier fake.
    ///
    /// If the real node returns its route, the fake returns the [next](Next) node beside its
    /// update, and the `match` does not run. The run fails with [`ErrorKind::InvalidFake`] if that
    /// choice is missing, if the node has no edge to it, or if a payload does not fit its worker
    /// node. The node's `#[on_error]` handler does not see that error.
    #[must_use]
    pub fn node<Output: FakeOutput<G::State, G::Node>>(
        self,
        node: G::Node,
        fake: impl Fn(&G::State) -> Output + Send + Sync + 'static,
    ) -> Self {
        let fake: Arc<Fake<G>> = Arc::new(move |call| {
            let parts = fake(call.state()).into_parts();
            Box::pin(async { Ok(parts) })
        });
        self.with_fake(node, fake)
    }

    /// Like [`node`](Self::node), for a fake that waits, fails, or needs the `Ctx` or a payload.
    ///
    /// ```
    /// # use stategraph::{prelude::*, testing::Faked};
    /// # #[derive(GraphState, Clone, Debug, Default)]
    /// # struct Order { total: u32 }
    /// # fn charge(_: &Order) {}
    /// graph! {
    ///     Shop<Order> {
    ///         nodes { #[retry(backoff = 1ms)] charge }
    ///         START -> charge -> END;
    ///     }
    /// }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
    /// let shop = Faked::new(Shop::new()).node_with(ShopNode::Charge, |call| async move {
    ///     if call.ctx().attempt() < 3 {
    ///         return Err("the bank is closed".into());
    ///     }
    ///     Ok(Order::update().total(5))
    /// });
    /// assert_eq!(shop.invoke(Order::update()).await?.total, 5);
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn node_with<Output, Work>(
        self,
        node: G::Node,
        fake: impl Fn(FakeCall<G::State, G::Context>) -> Work + Send + Sync + 'static,
    ) -> Self
    where
        Work: Future<Output = Result<Output, NodeError>> + Send + 'static,
        Output: FakeOutput<G::State, G::Node>,
    {
        let fake: Arc<Fake<G>> = Arc::new(move |call| {
            let work = fake(call);
            Box::pin(async { work.await.map(Output::into_parts) })
        });
        self.with_fake(node, fake)
    }

    /// A slot of `G` as one of this graph, for breakpoints, snapshots and events inside a subgraph
    /// that is not faked: `Faked::slot(Shop::CHARGE)`.
    pub fn slot<Child>(slot: Slot<G, Child>) -> Slot<Self, Child> {
        Slot::new(slot.name)
    }

    fn with_fake(mut self, node: G::Node, fake: Arc<Fake<G>>) -> Self {
        self.fakes.insert(node.index(), fake);
        // Earlier clones have other fakes, so their results must not be shared with this one.
        self.cache = Arc::default();
        self
    }
}

#[diagnostic::do_not_recommend]
impl<G: Graph> Graph for Faked<G> {
    type State = G::State;
    type Context = G::Context;
    type Node = G::Node;
    type Route = G::Route;
    type InputList = G::InputList;
    type OutputList = G::OutputList;

    const WRITES: WriteSet = G::WRITES;
    const FLOW: Flow = G::FLOW;
    const WIRING: &'static Wiring = G::WIRING;

    fn topology(&self) -> &'static Topology {
        self.graph.topology()
    }

    async fn run<'a>(
        &'a self,
        mut job: Job<'a, G::State, G::Context>,
    ) -> Result<Update<G>, NodeError> {
        // A handler would hide a mistake in the test as if it were a failure of the node.
        let is_mistake = |error: &mut NodeError| error.kind() == ErrorKind::InvalidFake;
        if let Some(mistake) = job.error.take_if(is_mistake) {
            return Err(mistake);
        }
        // A job with an error is for the node's handler, which is the real one.
        let Some(fake) = self.fakes.get(&job.node).filter(|_| job.error.is_none()) else {
            return self.graph.run(job).await;
        };
        let (update, next) = fake(FakeCall::of(&job)).await?;
        next::check(&self.graph, job.node, next.as_ref()).map_err(NodeError::typed)?;
        if let Some(next) = next {
            next.add_to(job.targets);
        }
        Ok(update)
    }

    fn route(
        &self,
        node: usize,
        state: &G::State,
        ctx: &Ctx<G::Context>,
        targets: &mut Targets,
    ) -> Result<(), NodeError> {
        self.graph.route(node, state, ctx, targets)
    }

    fn policy(&self, node: usize) -> Policy {
        self.graph.policy(node)
    }

    fn cache_key(&self, job: Job<'_, G::State, G::Context>) -> Option<Result<Blob, NodeError>> {
        self.graph.cache_key(job)
    }

    // A faked node keeps its types, so that a thread which the real one has begun still loads.
    fn node_types(&self, node: usize) -> NodeTypes<'_> {
        self.graph.node_types(node)
    }

    fn cache(&self) -> &NodeCache {
        &self.cache
    }
}

impl<G: Graph> fmt::Debug for Faked<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nodes: Vec<_> = self.fakes.keys().map(|&node| G::Node::ALL[node]).collect();
        f.debug_struct("Faked")
            .field("graph", &self.graph)
            .field("fakes", &nodes)
            .finish()
    }
}
