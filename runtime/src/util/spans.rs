//! What all our `tracing` spans share. The rustdoc of `trace_content` lists them, and their names
//! and fields are a promise.
//!
//! A span's parent is the span that is current when it is made, so whatever is spawned must take
//! that along.

use std::{
    fmt::Display,
    sync::atomic::{AtomicBool, Ordering},
};

use tracing::{Instrument, Level, Span, field::display, level_filters::LevelFilter};

use crate::{
    error::{Error, ErrorKind},
    util::future::BoxFuture,
};

static HAS_CONTENT: AtomicBool = AtomicBool::new(false);

/// Has `tracing` spans carry prompts, replies, tools' arguments and results, and the text of errors
/// that may quote them. It is off at first, and holds for the whole process, as the subscriber
/// does.
///
/// ```
/// stategraph::trace_content(std::env::var_os("TRACE_CONTENT").is_some());
/// ```
///
/// It adds these fields:
///
/// - On `chat`: `gen_ai.system_instructions`, `gen_ai.tool.definitions`, `gen_ai.input.messages`
///   and `gen_ai.output.messages`, as JSON. The input is the whole request, so it grows with the
///   conversation. Images and files are only named.
/// - On `execute_tool`: `gen_ai.tool.call.arguments` and `gen_ai.tool.call.result`.
/// - On any span that failed: `otel.status_description`.
///
/// Even then no span has a state, a database's password, or a model client's API key, headers or
/// URL beyond its host and port.
///
/// # All spans and their fields
///
/// The spans have the target `stategraph`, and later releases keep their names and fields. The
/// `otel.*` fields are those that `tracing-opentelemetry` turns into a span's name, kind and
/// status.
///
/// `run` (`INFO`) is one call: invoke, stream, resume, answer or replay. Its parent is the span in
/// which it was first polled, or in which `stream` was called.
///
/// - `gen_ai.operation.name`, which is `invoke_workflow`
/// - `gen_ai.workflow.name` and `gen_ai.agent.name`: the graph
/// - `gen_ai.conversation.id`: the thread
///
/// `step` (`DEBUG`) is one step. A subgraph's steps are under its node.
///
/// - `stategraph.graph`
/// - `stategraph.step`: the step number of the checkpoint that it leads to
/// - `stategraph.tasks`: how many tasks it has
///
/// `node` (`INFO`) is one task.
///
/// - `stategraph.node`, `stategraph.step` and `stategraph.attempts`
/// - `stategraph.task`: the task's id
/// - `stategraph.handled_error`: the kind of error that went to `#[on_error]`
///
/// `checkpoint` (`DEBUG`) is one commit to the database. It is under the span that waits for it, or
/// under the run if none does.
///
/// - `stategraph.records`, `stategraph.bytes` and `stategraph.status`
/// - `stategraph.sequence`: the number of the last record
///
/// `chat` (`INFO`) is one call to a model, with the client's own retries.
///
/// - `gen_ai.operation.name` and `gen_ai.output.type`
/// - `gen_ai.provider.name`: the API that is spoken
/// - `gen_ai.request.model`, `gen_ai.request.max_tokens`, `gen_ai.request.temperature` and
///   `gen_ai.request.stream`
/// - `server.address` and `server.port`
/// - `gen_ai.response.id` and `gen_ai.response.model`
/// - `gen_ai.response.finish_reasons`: a JSON list, which is `["error"]` after a failure
/// - `gen_ai.usage.input_tokens`, `gen_ai.usage.output_tokens`,
///   `gen_ai.usage.reasoning.output_tokens` and `gen_ai.usage.cache_read.input_tokens`
/// - `gen_ai.usage.cache_write.input_tokens`, also as `gen_ai.usage.cache_creation.input_tokens`
/// - `http.response.status_code`, if the provider refused the request
///
/// `embeddings` (`INFO`) is one call to `OpenAiEmbeddings`, with all its requests.
///
/// - `gen_ai.operation.name`, `gen_ai.provider.name` and `gen_ai.request.model`
/// - `gen_ai.request.encoding_formats`: a JSON list
/// - `gen_ai.embeddings.dimension.count`, if you have set it
/// - `server.address` and `server.port`
/// - `gen_ai.response.model` and `gen_ai.usage.input_tokens`
/// - `http.response.status_code`, if the provider refused the request
///
/// `execute_tool` (`INFO`) is one run of a tool. A call that is rejected or names no tool has none.
///
/// - `gen_ai.operation.name`, `gen_ai.tool.name`, `gen_ai.tool.type` and `gen_ai.tool.call.id`
///
/// Every span also says how it ended:
///
/// - `stategraph.outcome` is `done`, `paused`, `cancelled`, `failed`, or `conflict` for a commit
///   that lost a race. It is missing if the work was dropped, as by a timeout or a closed stream.
/// - `error.type` is the `ErrorKind` or `ModelErrorKind`. For a tool it can also be `InvalidCall`,
///   or `ToolError` for an error result.
/// - `otel.status_code` is `ERROR` after a failure. A pause is no failure.
/// - `otel.status_description` is the error's text. Without `trace_content`, it is there only for
///   errors about the database, a thread's lease, a limit or a changed graph.
///
/// If you filter a span out, its children move up to its parent. Each call decides once whether its
/// steps and nodes get spans. Without a subscriber a step only tests that flag, while a traced step
/// takes a slower path and allocates.
pub fn trace_content(on: bool) {
    HAS_CONTENT.store(on, Ordering::Relaxed);
}

pub(crate) fn wants_content(span: &Span) -> bool {
    HAS_CONTENT.load(Ordering::Relaxed) && !span.is_disabled()
}

/// Whether any subscriber wants `level`. It costs one load of an atomic.
#[inline]
pub(crate) fn is_enabled(level: Level) -> bool {
    level <= LevelFilter::current()
}

/// Makes a span with empty fields for how it ends. The level is checked here as well, because with
/// tracing's feature `log`, which any crate may turn on, its own macro computes the fields for
/// nobody.
macro_rules! span {
    ($level:ident, $name:literal, $($fields:tt)*) => {
        if $crate::util::spans::is_enabled(tracing::Level::$level) {
            tracing::span!(
                target: "stategraph",
                tracing::Level::$level,
                $name,
                $($fields)*
                "stategraph.outcome" = tracing::field::Empty,
                "error.type" = tracing::field::Empty,
                "otel.status_code" = tracing::field::Empty,
                "otel.status_description" = tracing::field::Empty,
            )
        } else {
            tracing::Span::none()
        }
    };
}
pub(crate) use span;

/// Runs `work` in `span`, and has `record` write how it ended. If nobody wants the span, this
/// returns `work` itself.
#[inline]
pub(crate) fn within<'a, T: 'a>(
    span: Span,
    work: BoxFuture<'a, T>,
    record: fn(&Span, &T),
) -> BoxFuture<'a, T> {
    if span.is_disabled() {
        return work;
    }
    Box::pin(async move {
        let output = work.instrument(span.clone()).await;
        record(&span, &output);
        output
    })
}

/// `spawn!(spawner, task)` keeps the task in the current span. With no subscriber the task is no
/// larger for it.
macro_rules! spawn {
    ($spawner:expr, $task:expr) => {{
        let task = $task;
        if $crate::util::spans::is_enabled(tracing::Level::ERROR) {
            $spawner.spawn($crate::util::spans::in_current(Box::pin(task)))
        } else {
            $spawner.spawn(task)
        }
    }};
}
pub(crate) use spawn;

/// It takes a box, so that tokio's machinery is not compiled a second time for each kind of task.
pub(crate) fn in_current<T>(task: BoxFuture<'static, T>) -> impl Future<Output = T> + Send {
    task.in_current_span()
}

/// OpenTelemetry has no unsigned numbers, and exporters turn them into text.
pub(crate) fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

pub(crate) fn record_outcome(span: &Span, outcome: &str) {
    span.record("stategraph.outcome", outcome);
}

/// `text` may quote what users or models wrote, so it counts as content.
pub(crate) fn record_failure(span: &Span, kind: &dyn Display, text: &dyn Display) {
    record_outcome(span, "failed");
    span.record("error.type", display(kind))
        .record("otel.status_code", "ERROR");
    if wants_content(span) {
        span.record("otel.status_description", display(text));
    }
}

pub(crate) fn record_error(span: &Span, error: &Error) {
    use ErrorKind::*;
    let kind = error.kind();
    if kind == Cancelled {
        return record_outcome(span, "cancelled");
    }
    record_failure(span, &format_args!("{kind:?}"), error);
    let is_free_of_content = matches!(
        kind,
        Storage
            | Busy
            | TakenOver
            | Timeout
            | RecursionLimit
            | FanOutLimit
            | NestingLimit
            | GraphChanged
            | NewerFormat
    );
    if is_free_of_content && !wants_content(span) {
        // What a changed type could not read or convert is quoted in the cause.
        let error = if kind == GraphChanged {
            &error.without_cause()
        } else {
            error
        };
        span.record("otel.status_description", display(error));
    }
}
