//! The loop. Only it and `dispatch` are compiled for each graph.
//!
//! The loop is generic so that a lone task, the only one of its step, runs with no box and no
//! spawn. Sent through `parallel` like any other, it would make a plain step several times slower.
//! All ways end a node's execution in `attempt`, so they cannot differ in what it meant.

use std::{any::TypeId, pin::pin};

use tokio::task::{coop::consume_budget, yield_now};

use super::{
    dispatch::{Dispatch, Erased},
    run::GraphRun,
    stop::Stop,
    yield_timer::YieldTimer,
};
use crate::{
    engine::{call::nesting, event::sink::Emitter, graph::Graph},
    error::Error,
    state::GraphState,
    util::{future::BoxFuture, panic::catch_node},
};

/// A graph with its own copy of the loop.
pub(crate) trait Program<S: GraphState, C>: Dispatch<S, C> {
    fn run_steps<'a>(&'a self, run: &'a mut GraphRun<S, C>) -> BoxFuture<'a, Result<Stop, Error>>;

    fn graph_type(&self) -> TypeId;
}

impl<G: Graph> Program<G::State, G::Context> for Erased<G> {
    fn run_steps<'a>(
        &'a self,
        run: &'a mut GraphRun<G::State, G::Context>,
    ) -> BoxFuture<'a, Result<Stop, Error>> {
        Box::pin(run_steps(&self.0, run))
    }

    fn graph_type(&self) -> TypeId {
        TypeId::of::<G>()
    }
}

impl<S: GraphState, C: Send + Sync + 'static> dyn Program<S, C> {
    /// Runs steps until there is a reason to stop. `run` must be of this graph.
    pub(crate) async fn drive(&self, run: &mut GraphRun<S, C>) -> Result<Stop, Error> {
        run.report_values();
        let meter = run.task().scope.meter.clone();
        // Lone tasks share this emitter. A graph without a stream feeds that of the node which called it.
        let emitter = run.task().emitter().or_else(Emitter::current);
        let steps = Emitter::scope(emitter, self.run_steps(run));
        let stop = meter.scope(nesting::deeper(steps)).await?;
        if stop == Stop::Done {
            run.report_unfilled_joins();
        }
        Ok(stop)
    }
}

/// The future may be dropped at any `.await`. None of them lies between applying a step's updates
/// and queueing its checkpoint, so a drop never leaves half a step.
async fn run_steps<G: Graph>(
    graph: &G,
    run: &mut GraphRun<G::State, G::Context>,
) -> Result<Stop, Error> {
    // Many short runs in a row must yield as one long run does.
    consume_budget().await;
    let mut timer = YieldTimer::default();
    let may_run_inline = !nesting::needs_fresh_stack();
    loop {
        if run.has_events() {
            // It saves first, so that a reader never acts on a step that a crash takes back.
            if run.call().log.is_some() {
                run.call().save().await?;
            }
            run.outbox().deliver().await;
        }
        if let Some(stop) = run.reason_to_stop()? {
            return Ok(stop);
        }
        // This commits the step before. It comes after the decision to go on, so that a call's last
        // checkpoint shares one commit with the release of the thread.
        if run.call().log.is_some() {
            run.call().save().await?;
        }
        if timer.should_yield() {
            yield_now().await;
        }
        let pause = if !may_run_inline || !run.has_lone_task() {
            run.run_tasks().await?
        } else if run.lone_task_has_policy() {
            run.run_lone_policy().await?
        } else {
            let result = catch_node(pin!(graph.run(run.lone_job()))).await;
            run.finish_lone_task(result)?
        };
        if let Some(reason) = pause {
            return Ok(Stop::Paused(reason));
        }
    }
}
