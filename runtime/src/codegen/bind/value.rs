//! Nodes declared as `name: Type` that have no `#[input]` or `#[output]`: a [`Node`], a
//! [`WorkerNode`], or a graph.
//!
//! `Own` is the state that the value runs on, which for a graph may differ from `S`.

use std::{any::Any, marker::PhantomData, sync::Arc};

use super::{
    access::Access,
    arguments::Absent,
    context::{Lend, LendsContext, Lent},
    crossing::{ChoosesCrossing, Enters, Entry, Exit, Leaves, Meets},
    function::Resolver,
    listed::Unlisted,
    payload::WorkerPayload,
    route::FromExit,
    subgraph::{access_of, types_of},
};
use crate::{
    engine::{
        ctx::Ctx,
        executor::subgraph::{Start, visit},
        graph::{
            Graph,
            node::{Node, WorkerNode},
            node_types::NodeTypes,
            wiring::Wiring,
        },
    },
    error::NodeError,
    state::{GraphState, output::NodeOutput},
};

/// A `Kind`: the value implements [`Node`] or [`WorkerNode`].
pub struct AsNode;
/// A `Kind`: the value is a graph.
pub struct AsGraph;

/// All that a graph's constants and tables need of a value node, so that they resolve it only once.
#[derive(Clone, Copy)]
pub struct Description {
    pub access: Access,
    /// Its wiring, if it is a graph.
    pub wiring: Option<&'static Wiring>,
    /// Whether it starts from an input, and not from its parent's state.
    takes_input: bool,
    /// Whether its outputs are matched to its parent's fields by name.
    is_named: bool,
    /// It is given the value, and the two flags above.
    node_types: fn(&dyn Any, bool, bool) -> NodeTypes<'_>,
}

impl Description {
    const fn of_node<S: GraphState, O: NodeOutput<S>>(
        node_types: fn(&dyn Any, bool, bool) -> NodeTypes<'_>,
    ) -> Self {
        Self {
            access: Access::of::<S, O>(),
            wiring: None,
            takes_input: false,
            is_named: false,
            node_types,
        }
    }

    const fn of_graph<G: Graph<Route: FromExit>>() -> Self {
        Self {
            access: access_of::<G>(),
            wiring: Some(G::WIRING),
            takes_input: false,
            is_named: false,
            node_types: |value, takes_input, is_named| {
                let graph = value
                    .downcast_ref::<G>()
                    .expect("the value is the one described");
                types_of(graph, takes_input, is_named)
            },
        }
    }

    /// Its wiring, if it is a subgraph that is wired by name.
    pub const fn wired_by_name(&self) -> Option<&'static Wiring> {
        if self.is_named { self.wiring } else { None }
    }

    pub fn node_types<'a>(&self, value: &'a dyn Any) -> NodeTypes<'a> {
        (self.node_types)(value, self.takes_input, self.is_named)
    }
}

/// A value that can be a node.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a `Node<{S}>` nor a graph",
    label = "cannot be a node of a graph over `{S}`",
    note = "implement `Node<{S}>` for `{Self}`; or, for a function, write `name = function` with \
            `=`"
)]
pub trait NodeOrGraph<S, Needed, Kind> {
    type State;
    type Inputs;
    type Outputs;

    const DESCRIPTION: Description;
}

#[diagnostic::do_not_recommend]
impl<S: GraphState, Needed, T: Node<S, Needed>> NodeOrGraph<S, Needed, AsNode> for T {
    type State = S;
    type Inputs = Unlisted;
    type Outputs = Unlisted;

    const DESCRIPTION: Description = Description::of_node::<S, T::Output>(|_, _, _| NodeTypes {
        revise_stand_in: Some(|stand_in, question| {
            if let Some(stand_in) = stand_in.downcast_mut() {
                T::revise_stand_in(stand_in, question);
            }
        }),
        #[cfg(feature = "from-langgraph")]
        runs_tool_calls: T::__runs_tool_calls(),
        ..NodeTypes::default()
    });
}

#[diagnostic::do_not_recommend]
impl<S, Needed, G: Graph<Context = Needed, Route: FromExit>> NodeOrGraph<S, Needed, AsGraph> for G {
    type State = G::State;
    type Inputs = G::InputList;
    type Outputs = G::OutputList;

    const DESCRIPTION: Description = Description::of_graph::<G>();
}

/// A value that can be sent payloads.
#[diagnostic::on_unimplemented(
    message = "this node is sent payloads, but `{Self}` is neither a `WorkerNode<{S}>` nor a graph",
    label = "cannot be a worker of a graph over `{S}`",
    note = "implement `stategraph::WorkerNode<{S}>` for `{Self}`; it is like `Node`, and its `run` \
            also takes the payload"
)]
pub trait WorkerOrGraph<S, Needed, Kind> {
    type State;
    type Inputs;
    type Outputs;
    type Payload;

    const DESCRIPTION: Description;
    const PAYLOAD: WorkerPayload<Self::Payload>;
}

#[diagnostic::do_not_recommend]
impl<S: GraphState, Needed, T: WorkerNode<S, Needed>> WorkerOrGraph<S, Needed, AsNode> for T {
    type State = S;
    type Inputs = Unlisted;
    type Outputs = Unlisted;
    type Payload = T::Payload;

    const DESCRIPTION: Description =
        Description::of_node::<S, T::Output>(|_, _, _| NodeTypes::default());
    const PAYLOAD: WorkerPayload<T::Payload> = WorkerPayload::new();
}

#[diagnostic::do_not_recommend]
impl<S, Needed, G: Graph<Context = Needed, Route: FromExit>> WorkerOrGraph<S, Needed, AsGraph>
    for G
{
    type State = G::State;
    type Inputs = G::InputList;
    type Outputs = G::OutputList;
    type Payload = <G::State as GraphState>::Update;

    const DESCRIPTION: Description = Description::of_graph::<G>();
    const PAYLOAD: WorkerPayload<Self::Payload> = WorkerPayload::of_input::<G::State>();
}

/// How a value that is no worker starts and ends.
pub struct Reached<S: GraphState, Own: GraphState> {
    entry: Entry<S, Own>,
    exit: Exit<S, Own>,
}

/// How a worker starts and ends.
pub struct Sent<S: GraphState, Own: GraphState, P> {
    payload: WorkerPayload<P>,
    exit: Exit<S, Own>,
}

/// Runs a value `T` of the kind `Self`. `Ends` is its [`Reached`] or [`Sent`], which comes as a
/// function to keep the future small.
pub trait RunValue<T, S, Needed, Ends, V> {
    type Output;

    fn run(
        value: &T,
        ends: fn() -> Ends,
        state: &Arc<S>,
        payload: V,
        ctx: &Ctx<Needed>,
    ) -> impl Future<Output = Result<Self::Output, NodeError>> + Send;
}

impl<S, Needed, T> RunValue<T, S, Needed, Reached<S, S>, Absent> for AsNode
where
    S: GraphState,
    Needed: Send + Sync + 'static,
    T: Node<S, Needed>,
{
    type Output = (S::Update, <T::Output as NodeOutput<S>>::Route);

    async fn run(
        node: &T,
        _: fn() -> Reached<S, S>,
        state: &Arc<S>,
        _: Absent,
        ctx: &Ctx<Needed>,
    ) -> Result<Self::Output, NodeError> {
        node.run_shared(state, ctx).await.map(NodeOutput::split)
    }
}

impl<S, Needed, T, P> RunValue<T, S, Needed, Sent<S, S, P>, P> for AsNode
where
    S: GraphState,
    Needed: Send + Sync + 'static,
    T: WorkerNode<S, Needed, Payload = P>,
    P: Send,
{
    type Output = (S::Update, <T::Output as NodeOutput<S>>::Route);

    async fn run(
        worker: &T,
        _: fn() -> Sent<S, S, P>,
        state: &Arc<S>,
        payload: P,
        ctx: &Ctx<Needed>,
    ) -> Result<Self::Output, NodeError> {
        worker.run(state, payload, ctx).await.map(NodeOutput::split)
    }
}

impl<S: GraphState, G: Graph<Route: FromExit>>
    RunValue<G, S, G::Context, Reached<S, G::State>, Absent> for AsGraph
{
    type Output = (S::Update, G::Route);

    async fn run(
        graph: &G,
        ends: fn() -> Reached<S, G::State>,
        state: &Arc<S>,
        _: Absent,
        ctx: &Ctx<G::Context>,
    ) -> Result<Self::Output, NodeError> {
        let start = (ends().entry.start)(state)?;
        let visited = visit(graph, start, ctx.clone()).await?;
        let update = (ends().exit.update)(&visited.state, visited.writes, G::WIRING.inputs)?;
        Ok((update, G::Route::from_exit(visited.exit)?))
    }
}

impl<S, G, U> RunValue<G, S, G::Context, Sent<S, G::State, U>, U> for AsGraph
where
    S: GraphState,
    G: Graph<State: GraphState<Update = U>, Route: FromExit>,
    U: Send,
{
    type Output = (S::Update, G::Route);

    async fn run(
        graph: &G,
        ends: fn() -> Sent<S, G::State, U>,
        _: &Arc<S>,
        input: U,
        ctx: &Ctx<G::Context>,
    ) -> Result<Self::Output, NodeError> {
        let visited = visit(graph, Start::Input(input), ctx.clone()).await?;
        let update = (ends().exit.update)(&visited.state, visited.writes, G::WIRING.inputs)?;
        Ok((update, G::Route::from_exit(visited.exit)?))
    }
}

/// A [`ValueNode`] whose context is still to be checked. That takes a call of its own, so that
/// `Needed` is inferred first.
pub struct UncheckedValueNode<T, Ends, C, Needed, Kind, Header> {
    description: Description,
    ends: fn() -> Ends,
    types: PhantomData<(T, C, Needed, Kind, Header)>,
}

impl<T, Ends, C, Needed, Kind, Header> UncheckedValueNode<T, Ends, C, Needed, Kind, Header> {
    #[inline]
    pub const fn in_context<How>(&self) -> ValueNode<T, Ends, C, Needed, Kind>
    where
        C: LendsContext<Needed, Header, How>,
    {
        ValueNode {
            lend: C::lend,
            description: self.description,
            ends: self.ends,
            types: PhantomData,
        }
    }
}

/// A value node of type `T`.
pub struct ValueNode<T, Ends, C, Needed, Kind> {
    lend: Lend<C, Needed>,
    pub description: Description,
    ends: fn() -> Ends,
    types: PhantomData<fn(T, Kind)>,
}

impl<T, Ends, C, Needed, Kind> ValueNode<T, Ends, C, Needed, Kind> {
    #[inline]
    pub fn lend<'c>(&self, ctx: &'c Ctx<C>) -> Lent<'c, Needed> {
        (self.lend)(ctx)
    }

    #[inline]
    pub fn run<S, V, Out>(
        self,
        value: &T,
        state: &Arc<S>,
        payload: V,
        ctx: &Ctx<Needed>,
    ) -> impl Future<Output = Result<Out, NodeError>> + Send
    where
        Kind: RunValue<T, S, Needed, Ends, V, Output = Out>,
    {
        Kind::run(value, self.ends, state, payload, ctx)
    }
}

impl<T, S: GraphState, Own: GraphState, P, C, Needed, Kind>
    ValueNode<T, Sent<S, Own, P>, C, Needed, Kind>
{
    pub fn payload(&self) -> WorkerPayload<P> {
        (self.ends)().payload
    }
}

// In both resolvers, `IsSame` comes from `StateProbe`. `Met` is `Crossing` again and `Checked` is
// `Kind` again, once `Own` is known to meet `S`.
impl<S, C, Header> Resolver<S, C, Header> {
    /// Resolves a value node of type `T`.
    #[inline]
    #[allow(clippy::type_complexity)]
    pub const fn value<
        T,
        IsSame,
        Needed,
        Own,
        In,
        Out,
        Kind,
        Crossing,
        Met,
        Checked,
        HowIn,
        HowOut,
    >(
        &self,
        _: PhantomData<T>,
        _: &IsSame,
    ) -> UncheckedValueNode<T, Reached<S, Own>, C, Needed, Checked, Header>
    where
        S: GraphState,
        T: NodeOrGraph<S, Needed, Kind, State = Own, Inputs = In, Outputs = Out>,
        IsSame: ChoosesCrossing<In, Out, Crossing = Crossing>,
        Own: GraphState,
        Crossing: Meets<S, Own, (Crossing, Kind), Checked = (Met, Checked)>,
        Met: Enters<S, Own, In, HowIn> + Leaves<S, Own, Out, HowOut>,
    {
        let own = T::DESCRIPTION;
        let entry = Met::ENTRY.or_reading(&own.access);
        let exit = Met::EXIT.or_writing(&own.access);
        UncheckedValueNode {
            description: Description {
                access: exit.access.reading(entry.reads),
                takes_input: entry.converts,
                is_named: exit.converts,
                ..own
            },
            ends: || Reached {
                entry: Met::ENTRY,
                exit: Met::EXIT,
            },
            types: PhantomData,
        }
    }

    /// Resolves a value node of type `T` that is sent payloads.
    #[inline]
    #[allow(clippy::type_complexity)]
    pub const fn value_worker<
        T,
        IsSame,
        Needed,
        Own,
        In,
        Out,
        P,
        Kind,
        Crossing,
        Met,
        Checked,
        How,
    >(
        &self,
        _: PhantomData<T>,
        _: &IsSame,
    ) -> UncheckedValueNode<T, Sent<S, Own, P>, C, Needed, Checked, Header>
    where
        S: GraphState,
        T: WorkerOrGraph<S, Needed, Kind, State = Own, Inputs = In, Outputs = Out, Payload = P>,
        IsSame: ChoosesCrossing<In, Out, Crossing = Crossing>,
        Own: GraphState,
        Crossing: Meets<S, Own, (Crossing, Kind), Checked = (Met, Checked)>,
        Met: Leaves<S, Own, Out, How>,
    {
        let own = T::DESCRIPTION;
        let exit = Met::EXIT.or_writing(&own.access);
        UncheckedValueNode {
            description: Description {
                access: exit.access,
                takes_input: true,
                is_named: exit.converts,
                ..own
            },
            ends: || Sent {
                payload: T::PAYLOAD,
                exit: Met::EXIT,
            },
            types: PhantomData,
        }
    }
}
