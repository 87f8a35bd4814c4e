//! A subgraph that has an `#[input]` or an `#[output]`.

use std::marker::PhantomData;

use super::{
    access::Access,
    arguments::{Absent, OutputFunction},
    context::{Lend, LendsContext, Lent, OnceInferred},
    crossing::{ChoosesCrossing, Enters, Entry, Exit, Leaves, Meets},
    function::{Function, Resolver},
    payload::WorkerPayload,
    route::FromExit,
};
use crate::{
    engine::{
        ctx::Ctx,
        executor::subgraph::{Start, Visited, visit},
        graph::{
            Graph,
            node_types::{NodeTypes, SubgraphTypes},
            targets::Payload,
            wiring::Wiring,
        },
        migrate::fit_state,
    },
    error::NodeError,
    state::{GraphState, encoding::encode_values},
    util::future::BoxFuture,
};

/// What `G` does to a parent whose state it shares.
pub(super) const fn access_of<G: Graph>() -> Access {
    Access {
        plain: G::WRITES,
        flow: G::FLOW,
    }
}

pub(super) fn types_of<G: Graph<Route: FromExit>>(
    graph: &G,
    takes_input: bool,
    has_output: bool,
) -> NodeTypes<'_> {
    let inside = SubgraphTypes {
        graph,
        takes_input,
        has_output,
        fit_state: fit_state::<G::State>,
        encode_state: |state| match state.downcast_ref::<G::State>() {
            Some(state) => encode_values(state, &|_| true),
            None => encode_values(&G::State::default(), &|_| false),
        },
        check_exit: G::Route::check_stored,
        #[cfg(feature = "from-langgraph")]
        blank_state: crate::engine::thread::erased::blank_state::<G::State>,
    };
    NodeTypes {
        subgraph: Some(inside),
        ..NodeTypes::default()
    }
}

type SubgraphRun<S> = BoxFuture<'static, Result<Visited<S>, NodeError>>;

/// The graph `G` over `Child`. `In` and `Out` are its lists of inputs and outputs.
pub struct Subgraph<G, Child: GraphState, In, Out, C, Needed, Route> {
    visit: fn(&G, Start<Child>, &Ctx<Needed>) -> SubgraphRun<Child>,
    node_types: fn(&G, bool, bool) -> NodeTypes<'_>,
    lend: Lend<C, Needed>,
    access: Access,
    pub route: fn(Option<Payload>) -> Result<Route, NodeError>,
    pub inside: &'static Wiring,
    lists: PhantomData<fn(In, Out)>,
}

impl<G, Child: GraphState, In, Out, C, Needed, Route>
    Subgraph<G, Child, In, Out, C, Needed, Route>
{
    pub const fn state(&self) -> PhantomData<Child> {
        PhantomData
    }

    /// The payloads of a subgraph without an `#[input]`, which are updates of its own state.
    pub fn takes_update(&self) -> WorkerPayload<Child::Update> {
        WorkerPayload::of_input::<Child>()
    }

    pub fn node_types<'a>(
        &self,
        graph: &'a G,
        takes_input: bool,
        has_output: bool,
    ) -> NodeTypes<'a> {
        (self.node_types)(graph, takes_input, has_output)
    }

    pub fn visit(&self, graph: &G, start: Start<Child>, ctx: &Ctx<C>) -> SubgraphRun<Child> {
        (self.visit)(graph, start, &(self.lend)(ctx))
    }

    /// Resolves an `#[output]` function, which takes the subgraph's state and perhaps its writes.
    pub const fn output<'a, F, R, Which>(
        &self,
        function: F,
    ) -> Function<'a, F, Child, C, C, Child::Update, R>
    where
        F: OutputFunction<&'a Child, Child::Update, Absent, R, Which>,
    {
        Function {
            function,
            call: |f, state, writes, _| f.call(state, writes, Absent),
            lend: |ctx| Lent::Same(ctx),
        }
    }

    /// How it starts from the state `S` without an `#[input]`. The other parameters are as in
    /// `Resolver::value`.
    pub const fn entry<S, IsSame, Crossing, Met, How>(
        &self,
        _: PhantomData<S>,
        _: &IsSame,
    ) -> Entry<S, Child>
    where
        IsSame: ChoosesCrossing<In, Out, Crossing = Crossing>,
        Crossing: Meets<S, Child, Crossing, Checked = Met>,
        Met: Enters<S, Child, In, How>,
    {
        Met::ENTRY.or_reading(&self.access)
    }

    /// How it ends in an update of `S` without an `#[output]`.
    pub const fn exit<S: GraphState, IsSame, Crossing, Met, How>(
        &self,
        _: PhantomData<S>,
        _: &IsSame,
    ) -> Exit<S, Child>
    where
        IsSame: ChoosesCrossing<In, Out, Crossing = Crossing>,
        Crossing: Meets<S, Child, Crossing, Checked = Met>,
        Met: Leaves<S, Child, Out, How>,
    {
        Met::EXIT.or_writing(&self.access)
    }
}

impl<S, C, Header> Resolver<S, C, Header> {
    /// Resolves the subgraph `G`. `Head` is `Header` again, once `Needed` is known.
    pub const fn subgraph<G, Child, In, Out, Needed, Route, Head, How>(
        &self,
        _: PhantomData<G>,
    ) -> Subgraph<G, Child, In, Out, C, Needed, Route>
    where
        G: Graph<State = Child, Context = Needed, Route = Route, InputList = In, OutputList = Out>,
        Needed: OnceInferred<Header, Is = Head>,
        C: LendsContext<Needed, Head, How>,
        Child: GraphState,
        Route: FromExit,
    {
        Subgraph {
            visit: |graph, start, ctx| visit(graph, start, ctx.clone()),
            node_types: types_of::<G>,
            lend: C::lend,
            access: access_of::<G>(),
            route: Route::from_exit,
            inside: G::WIRING,
            lists: PhantomData,
        }
    }
}
