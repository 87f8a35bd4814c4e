//! What a tool can reach beside its arguments.

use std::{fmt, ops::Deref, sync::Arc};

use serde::Serialize;

use crate::engine::{ctx::Ctx, subtask::Subtask};

/// An argument of a tool that the model does not see. `S` is the graph's state, and `C` its context
/// or a part of it; `()` for either fits any graph.
///
/// It dereferences to a [`Ctx`] of this call's own, which has the context, the store, the thread's
/// id, the run's metadata, `emit`, `interrupt` and `once`.
///
/// The state comes first, so a tool that needs only a context takes `ToolRuntime<(), Context>`. A
/// tool runs another agent with `agent.invoke_within(&runtime, input)`.
///
/// ```
/// use stategraph::prelude::*;
///
/// /// Counts the messages so far.
/// #[tool]
/// fn length(runtime: ToolRuntime<MessagesState>) -> usize {
///     runtime.state().messages.len()
/// }
///
/// let runtime = ToolRuntime::new(MessagesState::default(), Ctx::default(), "call-1");
/// assert_eq!(length(runtime), 0);
/// ```
pub struct ToolRuntime<S = (), C = ()> {
    pub(super) state: Arc<S>,
    pub(super) ctx: Ctx<C>,
    pub(super) call_id: Arc<str>,
}

impl<S, C> ToolRuntime<S, C> {
    /// For calling a tool from a unit test, with a [`Ctx::new`].
    pub fn new(state: S, ctx: Ctx<C>, tool_call_id: &str) -> Self {
        Self::sharing(Arc::new(state), ctx, tool_call_id)
    }

    /// A runtime that shares `state` with the other calls of its round.
    pub(in crate::agent) fn sharing(state: Arc<S>, ctx: Ctx<C>, call_id: &str) -> Self {
        Self {
            state,
            ctx,
            call_id: call_id.into(),
        }
    }

    /// The state as it was when the model made its calls. To change it, return a
    /// [`ToolOutput`](super::ToolOutput).
    pub fn state(&self) -> &S {
        &self.state
    }

    /// The id that the model gave this call.
    pub fn tool_call_id(&self) -> &str {
        &self.call_id
    }

    /// [`Ctx::emit`] for a tool that is not `async`, which runs on a thread of its own.
    ///
    /// # Panics
    /// If it is called from async code in a streamed run.
    pub fn blocking_emit(&self, value: impl Serialize + Send + Sync + 'static) {
        Subtask::of(&self.ctx).blocking_emit(value);
    }
}

impl<S, C> Deref for ToolRuntime<S, C> {
    type Target = Ctx<C>;

    fn deref(&self) -> &Ctx<C> {
        &self.ctx
    }
}

impl<S, C> Clone for ToolRuntime<S, C> {
    fn clone(&self) -> Self {
        Self {
            state: self.state.clone(),
            ctx: self.ctx.clone(),
            call_id: self.call_id.clone(),
        }
    }
}

impl<S, C> fmt::Debug for ToolRuntime<S, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolRuntime")
            .field("call", &self.call_id)
            .field("ctx", &self.ctx)
            .finish_non_exhaustive()
    }
}
