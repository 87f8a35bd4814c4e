//! A graph with a store and no checkpointer.

use std::fmt;

use super::{
    App, HasContext, NoContext, Run, Thread,
    runnable::{HasCheckpointer, needs_checkpointer},
};
use crate::{checkpoint::Checkpointer, graph::Graph, state::Input, store::StoreHandle};

/// A graph with its store, from [`Runnable::with_store`](crate::Runnable::with_store).
#[derive(Clone)]
pub struct WithStore<G: Graph, X = NoContext> {
    pub(super) graph: G,
    pub(super) store: StoreHandle,
    pub(super) context: X,
}

impl<G: Graph, X> WithStore<G, X> {
    /// See [`Runnable::invoke`](crate::Runnable::invoke).
    pub fn invoke<Kind>(&self, input: impl Input<G::State, Kind>) -> Run<G, X>
    where
        X: Clone,
    {
        Run::new(&self.graph, input.into_input(), self.context.clone()).store(&self.store)
    }

    /// See [`Runnable::with_checkpointer`](crate::Runnable::with_checkpointer).
    pub fn with_checkpointer(self, checkpointer: impl Checkpointer) -> App<G, X> {
        App::new(self.graph, checkpointer, self.context).with_store(self.store)
    }

    /// See [`Runnable::with_context`](crate::Runnable::with_context).
    pub fn with_context(self, context: G::Context) -> WithStore<G, HasContext<G::Context>> {
        WithStore { graph: self.graph, store: self.store, context: HasContext::new(context) }
    }

    needs_checkpointer!(pub G);
}

impl<G: Graph, X> fmt::Debug for WithStore<G, X> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WithStore").field("graph", &self.graph.topology().name).finish_non_exhaustive()
    }
}
