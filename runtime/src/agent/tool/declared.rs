//! What the code from `#[tool]` names. It is no public API, and changes with the macro crate.

use std::sync::Arc;

pub use schemars;
use schemars::JsonSchema;
pub use serde;
use serde::{Serialize, de::DeserializeOwned};

use super::ToolOutput;
pub use super::{
    Tool, ToolFor, ToolRuntime,
    aliases::{Ordinary, Probe, StateOr},
};
use crate::{
    codegen::bind::context::{PartOfWhole, Whole},
    engine::ctx::{Ctx, Provides},
    error::NodeError,
    util::panic::catch,
};
pub use crate::{
    codegen::{
        bind::{
            failure::{FunctionReturn, NotAReport, NotAResult},
            items::IfCompiles,
        },
        private::Same,
    },
    message::HasMessages,
};

/// The tool for a `#[tool]` function whose arguments are the fields of `A`.
pub fn declare<S: HasMessages, C, A, F>(
    name: &str,
    doc_lines: &[&str],
    ends_run: bool,
    run: impl Fn(A, ToolRuntime<S, C>) -> F + Send + Sync + 'static,
) -> Tool<S, C>
where
    A: DeserializeOwned + JsonSchema,
    F: Future<Output = Result<ToolOutput<S>, NodeError>> + Send + 'static,
{
    let lines: Vec<_> = doc_lines
        .iter()
        .map(|line| line.strip_prefix(' ').unwrap_or(line))
        .collect();
    let mut tool = Tool::typed(name, lines.join("\n").trim(), run);
    tool.ends_run = ends_run;
    tool
}

/// Is 0, and fails to compile if a tool cannot have `S` as its state.
pub const fn check_state<S: ToolState>() -> usize {
    0
}

#[diagnostic::on_unimplemented(
    message = "this tool names `{Self}` as its state, which holds no conversation",
    label = "the state comes first",
    note = "if it is the context, write `ToolRuntime<(), {Self}>`",
    note = "if it is the state, derive `GraphState` for it, with the field \
            `#[reducer(add_messages)] messages: Vec<Message>`"
)]
pub trait ToolState {}

#[diagnostic::do_not_recommend]
impl<S: HasMessages> ToolState for S {}

/// Runs a function that is not `async` on a thread that may block, so that it does not hold up the
/// other calls.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, NodeError> + Send + 'static,
) -> Result<T, NodeError> {
    let span = tracing::Span::current();
    let thread = tokio::task::spawn_blocking(move || span.in_scope(|| catch("it", work)));
    thread.await?.map_err(NodeError::typed)?
}

/// Converts what a `#[tool]` function returned.
pub fn finish<S: HasMessages, T: ToolValue<S>, E: ToolError>(
    result: Result<T, E>,
) -> Result<ToolOutput<S>, NodeError> {
    result.map_err(E::into_error)?.into_output()
}

#[diagnostic::on_unimplemented(
    message = "a tool cannot return `{Self}`",
    label = "cannot be sent to the model",
    note = "derive `Serialize` for it, or return a `ToolOutput<State>` of the state that the tool \
            reads"
)]
pub trait ToolValue<S: HasMessages> {
    fn into_output(self) -> Result<ToolOutput<S>, NodeError>;
}

#[diagnostic::do_not_recommend]
impl<S: HasMessages, T: Serialize> ToolValue<S> for T {
    fn into_output(self) -> Result<ToolOutput<S>, NodeError> {
        ToolOutput::json(&self)
    }
}

#[diagnostic::do_not_recommend]
impl<S: HasMessages> ToolValue<S> for ToolOutput<S> {
    fn into_output(self) -> Result<Self, NodeError> {
        Ok(self)
    }
}

#[diagnostic::on_unimplemented(
    message = "a tool cannot fail with `{Self}`",
    label = "its error has no text for the model",
    note = "fail with a `String`, a `NodeError`, or a type that implements `std::error::Error`"
)]
pub trait ToolError {
    fn into_error(self) -> NodeError;
}

#[diagnostic::do_not_recommend]
impl<E: Into<NodeError>> ToolError for E {
    fn into_error(self) -> NodeError {
        self.into()
    }
}

/// A context that is `Needed` or provides it. `How` is `Whole` or `PartOfWhole`, and keeps the two
/// impls from overlapping.
#[diagnostic::on_unimplemented(
    message = "this tool needs the context `{Needed}`, but the context here is `{Self}`",
    label = "needs `{Needed}`",
    note = "name the context, as in `create_agent(model).context::<{Needed}>()` or \
            `ToolNode<State, {Needed}>`",
    note = "if it is one part of a larger context, implement `Provides<{Needed}>` for that context"
)]
pub trait Offers<Needed, How>: Sized {
    fn offer(ctx: Ctx<Self>) -> Ctx<Needed>;
}

#[diagnostic::do_not_recommend]
impl<C> Offers<C, Whole> for C {
    fn offer(ctx: Ctx<C>) -> Ctx<C> {
        ctx
    }
}

#[diagnostic::do_not_recommend]
impl<C: Provides<Needed> + Send + Sync + 'static, Needed: 'static> Offers<Needed, PartOfWhole>
    for C
{
    fn offer(ctx: Ctx<C>) -> Ctx<Needed> {
        ctx.part()
    }
}

/// Fits the graph's runtime to the one that a function asks for.
pub struct Narrowing<S, C>(pub ToolRuntime<S, C>);

impl<S, C> Narrowing<S, C> {
    pub fn without_state(self) -> Narrowing<(), C> {
        Narrowing(ToolRuntime {
            state: Arc::new(()),
            ctx: self.0.ctx,
            call_id: self.0.call_id,
        })
    }

    pub fn without_context(self) -> Narrowing<S, ()> {
        self.map_ctx(|ctx| ctx.without_context())
    }

    pub fn with_part<Needed, How>(self) -> Narrowing<S, Needed>
    where
        C: Offers<Needed, How>,
    {
        self.map_ctx(C::offer)
    }

    fn map_ctx<Needed>(self, narrow: impl FnOnce(Ctx<C>) -> Ctx<Needed>) -> Narrowing<S, Needed> {
        Narrowing(ToolRuntime {
            state: self.0.state,
            ctx: narrow(self.0.ctx),
            call_id: self.0.call_id,
        })
    }
}
