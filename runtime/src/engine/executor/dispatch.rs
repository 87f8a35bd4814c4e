//! Calls a graph's nodes and routers without naming the graph's type.

use crate::{
    engine::{
        ctx::Ctx,
        graph::{
            Graph, Job, cache::NodeCache, node_types::GraphTypes, policy::Policy, targets::Targets,
            topology::Topology, wiring::Wiring,
        },
    },
    error::NodeError,
    state::GraphState,
    util::{codec::Blob, future::BoxFuture},
};

/// The methods of [`Graph`] behind `dyn`, so that the executor is compiled once for a state and a
/// context, and not once for each graph.
pub(crate) trait Dispatch<S: GraphState, C>: Send + Sync {
    /// Leaves the node's result in `update`, since an update is large and each future on its way
    /// would copy it.
    fn run<'a>(
        &'a self,
        job: Job<'a, S, C>,
        update: &'a mut S::Update,
    ) -> BoxFuture<'a, Result<(), NodeError>>;
    fn route(
        &self,
        node: usize,
        state: &S,
        ctx: &Ctx<C>,
        targets: &mut Targets,
    ) -> Result<(), NodeError>;
    fn topology(&self) -> &'static Topology;
    fn wiring(&self) -> &'static Wiring;
    fn types(&self) -> &dyn GraphTypes;
    fn policy(&self, node: usize) -> Policy;
    fn cache_key(&self, job: Job<'_, S, C>) -> Option<Result<Blob, NodeError>>;
    fn cache(&self) -> &NodeCache;
}

/// A graph as a [`Dispatch`]. The wrapper keeps that trait's methods from shadowing those of
/// [`Graph`].
pub(crate) struct Erased<G>(pub(crate) G);

impl<G: Graph> Dispatch<G::State, G::Context> for Erased<G> {
    fn run<'a>(
        &'a self,
        job: Job<'a, G::State, G::Context>,
        update: &'a mut <G::State as GraphState>::Update,
    ) -> BoxFuture<'a, Result<(), NodeError>> {
        Box::pin(async move {
            *update = self.0.run(job).await?;
            Ok(())
        })
    }

    fn route(
        &self,
        node: usize,
        state: &G::State,
        ctx: &Ctx<G::Context>,
        targets: &mut Targets,
    ) -> Result<(), NodeError> {
        self.0.route(node, state, ctx, targets)
    }

    fn topology(&self) -> &'static Topology {
        self.0.topology()
    }

    fn wiring(&self) -> &'static Wiring {
        G::WIRING
    }

    fn types(&self) -> &dyn GraphTypes {
        &self.0
    }

    fn policy(&self, node: usize) -> Policy {
        self.0.policy(node)
    }

    fn cache_key(&self, job: Job<'_, G::State, G::Context>) -> Option<Result<Blob, NodeError>> {
        self.0.cache_key(job)
    }

    fn cache(&self) -> &NodeCache {
        self.0.cache()
    }
}
