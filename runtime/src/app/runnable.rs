//! What can be done with a graph that has no checkpointer.

use std::{fmt, sync::Arc};

use super::{App, HasContext, NoContext, Run, Thread, Values, WithStore};
use crate::{
    checkpoint::Checkpointer,
    ctx::Ctx,
    diagram::Diagram,
    error::NodeError,
    executor::{
        BoxFuture, Erased,
        subgraph::{Start, visit_program},
    },
    graph::Graph,
    state::Input,
    store::StoreHandle,
};

/// Never implemented. It lets a call that needs a checkpointer fail with advice, where a missing method would not.
#[diagnostic::on_unimplemented(
    message = "threads and breakpoints need a checkpointer, and this graph has none",
    label = "needs a checkpointer",
    note = "make an app first, as in `let app = graph.with_checkpointer(Memory::new());`, and call `app.thread(id)`"
)]
pub trait HasCheckpointer {
    fn absurd(&self) -> !;
}

/// The methods of an app that a newcomer will try on something without a checkpointer.
macro_rules! needs_checkpointer {
    ($vis:vis $graph:ty) => {
        #[doc(hidden)]
        $vis fn thread(&self, _id: impl AsRef<str>) -> Thread<$graph>
        where
            Self: HasCheckpointer,
        {
            self.absurd()
        }

        needs_checkpointer!(@breakpoints $vis);
    };
    (@breakpoints $vis:vis) => {
        #[doc(hidden)]
        $vis fn interrupt_before<Nodes>(self, _nodes: Nodes) -> Self
        where
            Self: HasCheckpointer,
        {
            self.absurd()
        }

        #[doc(hidden)]
        $vis fn interrupt_after<Nodes>(self, _nodes: Nodes) -> Self
        where
            Self: HasCheckpointer,
        {
            self.absurd()
        }
    };
}

pub(super) use needs_checkpointer;

impl<G: Graph, X> Run<G, X> {
    needs_checkpointer!(@breakpoints pub);
}

/// Never implemented, like [`HasCheckpointer`].
#[diagnostic::on_unimplemented(
    message = "a graph with a checkpointer runs on a thread",
    label = "needs a thread",
    note = "name the thread first, as in `app.thread(id).invoke(input)`"
)]
pub trait RunsWithoutThread {
    fn absurd(&self) -> !;
}

impl<G: Graph, X> App<G, X> {
    #[doc(hidden)]
    pub fn invoke<I>(&self, _input: I) -> super::ThreadRun<G, X>
    where
        Self: RunsWithoutThread,
    {
        self.absurd()
    }
}

/// The methods of every graph. The prelude brings them into scope.
pub trait Runnable: Graph {
    /// A run from `input`, an update or a whole state, that stores nothing. Await it for the final state.
    fn invoke<Kind>(&self, input: impl Input<Self::State, Kind>) -> Run<Self> {
        Run::new(self, input.into_input(), NoContext)
    }

    /// Runs the graph from inside a node, as a subgraph of that node's task. It shares the call's thread, limits
    /// and stream, so it can ask questions and is resumed where it stopped.
    ///
    /// Visits are matched to their progress by the order of the calls; give concurrent ones a [`Ctx::branch`] each.
    fn invoke_within<Kind, I: Input<Self::State, Kind>>(
        &self,
        ctx: &Ctx<Self::Context>,
        input: I,
    ) -> BoxFuture<'static, Result<Values<Self::State>, NodeError>> {
        let (program, start) = (Arc::new(Erased(self.clone())), Start::Input(input.into_input()));
        let visit = visit_program(program, start, ctx.clone(), ctx.task.next_key(">"));
        Box::pin(async { visit.await.map(|visited| Values::new(visited.state)) })
    }

    /// An app that keeps its threads in `checkpointer`.
    fn with_checkpointer(self, checkpointer: impl Checkpointer) -> App<Self> {
        App::new(self, checkpointer, NoContext)
    }

    /// Supplies the context for every call that brings none.
    fn with_context(self, context: Self::Context) -> InContext<Self> {
        InContext { graph: self, context: HasContext::new(context) }
    }

    /// Gives nodes a memory across runs and threads, which they reach through [`Ctx::store`].
    fn with_store(self, store: impl Into<StoreHandle>) -> WithStore<Self> {
        WithStore { graph: self, store: store.into(), context: NoContext }
    }

    /// The graph's wiring, to be written as Mermaid, DOT or SVG.
    fn diagram() -> Diagram {
        Diagram::of(Self::WIRING)
    }

    /// Forgets the results of the graph's `#[cache]` nodes.
    fn clear_cache(&self) {
        self.cache().clear();
    }

    needs_checkpointer!(Self);
}

impl<G: Graph> Runnable for G {}

/// A graph with its context, from [`Runnable::with_context`].
pub struct InContext<G: Graph> {
    graph: G,
    context: HasContext<G::Context>,
}

impl<G: Graph> InContext<G> {
    /// See [`Runnable::invoke`].
    pub fn invoke<Kind>(&self, input: impl Input<G::State, Kind>) -> Run<G, HasContext<G::Context>> {
        Run::new(&self.graph, input.into_input(), self.context.clone())
    }

    /// See [`Runnable::with_checkpointer`].
    pub fn with_checkpointer(self, checkpointer: impl Checkpointer) -> App<G, HasContext<G::Context>> {
        App::new(self.graph, checkpointer, self.context)
    }

    /// See [`Runnable::with_store`].
    pub fn with_store(self, store: impl Into<StoreHandle>) -> WithStore<G, HasContext<G::Context>> {
        WithStore { graph: self.graph, store: store.into(), context: self.context }
    }

    needs_checkpointer!(pub G);
}

impl<G: Graph> Clone for InContext<G> {
    fn clone(&self) -> Self {
        Self { graph: self.graph.clone(), context: self.context.clone() }
    }
}

impl<G: Graph> fmt::Debug for InContext<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InContext").field("graph", &self.graph.topology().name).finish_non_exhaustive()
    }
}
