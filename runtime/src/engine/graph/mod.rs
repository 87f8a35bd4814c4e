//! What `graph!` lowers to: tables of edges, and dispatch by a node's index.

pub(crate) mod cache;
#[cfg(feature = "from-langgraph")]
pub(crate) mod erased;
pub(crate) mod node;
#[allow(missing_docs, reason = "only generated code names its items")]
pub(crate) mod node_types;
#[allow(missing_docs, reason = "only generated code names its items")]
pub(crate) mod policy;
pub(crate) mod slot;
#[allow(missing_docs, reason = "only generated code names its items")]
pub(crate) mod targets;
#[allow(missing_docs, reason = "only generated code names its items")]
pub(crate) mod topology;
#[allow(missing_docs, reason = "only generated code names its items")]
pub(crate) mod wiring;

use std::{fmt::Debug, hash::Hash, sync::Arc};

use self::{
    cache::NodeCache,
    node_types::{GraphTypes, NodeTypes},
    policy::Policy,
    targets::{Payload, Targets},
    topology::{Former, Topology},
    wiring::Wiring,
};
use crate::{
    engine::ctx::Ctx,
    error::NodeError,
    state::{GraphState, flow::Flow, output::Returned, write_set::WriteSet},
    util::codec::Blob,
};

/// A graph declared with [`graph!`](crate::graph!), which is the only way to implement
/// this. [`Runnable`](crate::Runnable) has the methods that run it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a graph",
    label = "not declared with `graph!`",
    note = "of the nodes that are values, only a subgraph can have `#[input]` or `#[output]`"
)]
pub trait Graph: Clone + Debug + Send + Sync + 'static {
    /// The state that its nodes share.
    type State: GraphState;

    /// What each call supplies beside the state, or `()`.
    type Context: Send + Sync + 'static;

    /// The enum of its nodes, named after the graph as in `SupportNode`.
    type Node: NodeName;

    /// What it gives its parent's `match` as a subgraph: `NoRoute`, or `Returned<Option<Exit>>`.
    #[doc(hidden)]
    type Route;

    /// The union of its nodes' write sets.
    #[doc(hidden)]
    const WRITES: WriteSet;

    /// The fields in its `#[inputs]`, as a type.
    #[doc(hidden)]
    type InputList;

    /// The fields in its `#[outputs]`, as a type.
    #[doc(hidden)]
    type OutputList;

    /// What it needs and sets as a subgraph that shares its parent's state.
    #[doc(hidden)]
    const FLOW: Flow = Flow::NONE;

    /// What its diagrams show, and its inputs. Tables that are made at run time have neither.
    #[doc(hidden)]
    const WIRING: &'static Wiring = &Wiring::BLANK;

    #[doc(hidden)]
    fn topology(&self) -> &'static Topology;

    /// Runs one node. One that returns its route adds that route's targets to the job's.
    #[doc(hidden)]
    fn run<'a>(
        &'a self,
        job: Job<'a, Self::State, Self::Context>,
    ) -> impl Future<Output = Result<<Self::State as GraphState>::Update, NodeError>> + Send + 'a;

    /// Runs the routers of `node`, which may be `START`, in the order of their declaration.
    #[doc(hidden)]
    fn route(
        &self,
        node: usize,
        state: &Self::State,
        ctx: &Ctx<Self::Context>,
        targets: &mut Targets,
    ) -> Result<(), NodeError>;

    /// Asked only of nodes whose table entry says that they have one.
    #[doc(hidden)]
    fn policy(&self, _node: usize) -> Policy {
        Policy::default()
    }

    /// The result of the node's own key function, if its `#[cache]` names one.
    #[doc(hidden)]
    fn cache_key(
        &self,
        _job: Job<'_, Self::State, Self::Context>,
    ) -> Option<Result<Blob, NodeError>> {
        None
    }

    #[doc(hidden)]
    fn node_types(&self, _node: usize) -> NodeTypes<'_> {
        NodeTypes::default()
    }

    #[doc(hidden)]
    fn cache(&self) -> &NodeCache;
}

/// A graph whose header says `-> Exit`. A graph that is generic over a subgraph needs this bound
/// to `match` on the subgraph's exit.
///
/// ```
/// use stategraph::{EndsWith, prelude::*};
///
/// graph! {
///     impl<Check> Gate<MessagesState>
///     where
///         Check: Graph<State = MessagesState, Context = ()> + EndsWith<bool>,
///     {
///         nodes { check: Check }
///         START -> check -> match { Some(false) => check, _ => END };
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a graph that ends with a `{Exit}`",
    note = "name the type in the graph's header, as in `MyGraph<State> -> {Exit}`"
)]
pub trait EndsWith<Exit>: Graph<Route = Returned<Option<Exit>>> {}

#[diagnostic::do_not_recommend]
impl<G: Graph<Route = Returned<Option<Exit>>>, Exit> EndsWith<Exit> for G {}

/// The enum of a graph's nodes. Its variants are in the order in which parallel writes apply: by
/// name.
pub trait NodeName: Copy + Debug + Eq + Hash + Send + Sync + 'static {
    /// Every node that the graph declares.
    const ALL: &'static [Self];

    #[doc(hidden)]
    const FORMER: Former = Former::NONE;

    /// The name in the declaration, which is also the one that is stored.
    fn name(self) -> &'static str;

    /// The node called `name`, now or in its `#[alias]`.
    fn from_name(name: &str) -> Option<Self> {
        let index = Self::ALL
            .binary_search_by_key(&name, |node| node.name())
            .ok();
        index
            .or_else(|| Self::FORMER.renamed(name))
            .map(|index| Self::ALL[index])
    }

    #[doc(hidden)]
    fn index(self) -> usize;
}

/// One execution of one node.
#[doc(hidden)]
pub struct Job<'a, S, C> {
    pub node: usize,
    pub state: &'a Arc<S>,
    /// Present exactly when the node is a worker.
    pub payload: Option<&'a Payload>,
    /// If present, the node's `#[on_error]` handler runs on it instead of the node.
    pub error: Option<NodeError>,
    pub ctx: &'a Ctx<C>,
    pub targets: &'a mut Targets,
}

impl<G: Graph> GraphTypes for G {
    fn tables(&self) -> &'static Topology {
        self.topology()
    }

    fn types_of(&self, node: usize) -> NodeTypes<'_> {
        self.node_types(node)
    }
}
