//! The spans of runs, steps and nodes.

use tracing::{Span, field::Empty};

use super::Stop;
use crate::{
    engine::call::task::TaskRef,
    error::Error,
    util::spans::{record_error, record_outcome, signed, span},
};

pub(crate) fn run(graph: &str, thread: Option<&str>) -> Span {
    span!(
        INFO,
        "run",
        "otel.name" = format_args!("invoke_workflow {graph}"),
        "gen_ai.operation.name" = "invoke_workflow",
        "gen_ai.workflow.name" = graph,
        "gen_ai.agent.name" = graph,
        "gen_ai.conversation.id" = thread,
    )
}

pub(super) fn step(graph: &str, step: i64, tasks: usize) -> Span {
    span!(
        DEBUG,
        "step",
        "stategraph.graph" = graph,
        "stategraph.step" = step,
        "stategraph.tasks" = signed(tasks),
    )
}

pub(super) fn node(task: &TaskRef) -> Span {
    span!(
        INFO,
        "node",
        "otel.name" = format_args!("node {}", task.node),
        "stategraph.node" = task.node,
        "stategraph.step" = task.step,
        "stategraph.task" = %task.id(),
        "stategraph.attempts" = Empty,
        "stategraph.handled_error" = Empty,
    )
}

pub(crate) fn record_stop(span: &Span, stop: Result<Stop, &Error>) {
    match stop {
        Ok(Stop::Done) => record_outcome(span, "done"),
        Ok(Stop::Paused(_)) => record_outcome(span, "paused"),
        Err(error) => record_error(span, error),
    }
}
