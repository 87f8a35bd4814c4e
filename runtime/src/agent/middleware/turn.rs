//! What the hooks before and after a model call or a run see and decide.

use std::{fmt, mem, sync::OnceLock};

use super::model_call::ModelCall;
use crate::{
    agent::{
        debug::debug_fields,
        transcript::{results_in, unanswered},
    },
    engine::ctx::Ctx,
    error::NodeError,
    message::{HasMessages, Message, ToolCall},
    model::{ChatModel, ModelReply, ModelRequest},
    state::{ops, schema::ADD_MESSAGES},
    util::future::BoxFuture,
};

/// What the hooks have decided that the agent does next. If they disagree, the later variant wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::agent) enum Flow {
    Continue,
    AskAgain,
    End,
}

/// What a [`Turn`] needs of its agent.
pub(in crate::agent) trait Host<S, C>: Sync {
    fn model(&self) -> &dyn ChatModel;

    /// The system prompt and the tools, which each request has beside the conversation.
    fn preamble<'a>(
        &'a self,
        state: &'a S,
        ctx: &'a Ctx<C>,
    ) -> BoxFuture<'a, Result<Message, NodeError>>;

    /// Makes a call through the agent's retries and fallbacks, and no other middleware.
    fn call_summarizer<'a>(
        &'a self,
        call: ModelCall<'a, S, C>,
    ) -> BoxFuture<'a, Result<ModelReply, NodeError>>;
}

/// The agent around one call to its model, for [`before_model`](super::Middleware::before_model)
/// and [`after_model`](super::Middleware::after_model), or around its run, for
/// [`before_agent`](super::Middleware::before_agent) and
/// [`after_agent`](super::Middleware::after_agent).
pub struct Turn<'a, S: HasMessages, C = ()> {
    /// The state as the node got it.
    pub(in crate::agent) stored: &'a S,
    ctx: &'a Ctx<C>,
    host: &'a dyn Host<S, C>,
    /// What the hooks have written so far.
    pub(in crate::agent) update: S::Update,
    pub(in crate::agent) flow: Flow,
    /// `stored` with `update` applied, made only if a hook reads what another has written.
    preview: OnceLock<S>,
    /// Set by the provided `before_agent` and `after_agent`, which do nothing else.
    pub(in crate::agent) ran_default_hook: bool,
}

impl<'a, S: HasMessages, C> Turn<'a, S, C> {
    pub(in crate::agent) fn new(stored: &'a S, ctx: &'a Ctx<C>, host: &'a dyn Host<S, C>) -> Self {
        Self {
            stored,
            ctx,
            host,
            update: S::update(),
            flow: Flow::Continue,
            preview: OnceLock::new(),
            ran_default_hook: false,
        }
    }

    /// Moves the writes so far into a turn on another branch.
    pub(in crate::agent) fn lend_to<'b>(&mut self, ctx: &'b Ctx<C>) -> Turn<'b, S, C>
    where
        'a: 'b,
    {
        Turn {
            update: mem::take(&mut self.update),
            preview: mem::take(&mut self.preview),
            ..Turn::new(self.stored, ctx, self.host)
        }
    }

    /// Puts `update` in place of all the writes so far.
    pub(in crate::agent) fn replace_update(&mut self, update: S::Update) {
        self.update = update;
        self.preview.take();
    }

    /// The system prompt and the tools as one message, for counting their tokens.
    pub(in crate::agent) async fn preamble(&self) -> Result<Message, NodeError> {
        self.host.preamble(self.stored, self.ctx).await
    }

    /// Asks `model` for a summary, under the agent's retries and fallbacks.
    pub(in crate::agent) async fn call_summarizer(
        &self,
        model: &(dyn ChatModel + 'static),
        request: ModelRequest<'_>,
    ) -> Result<ModelReply, NodeError> {
        let call = ModelCall {
            request,
            model,
            state: self.stored,
            ctx: self.ctx,
            is_summary: true,
            has_overflowed: None,
        };
        self.host.call_summarizer(call).await
    }

    /// The state, with what the hooks have written so far. Reading it after a write copies it.
    pub fn state(&self) -> &S {
        self.state_if(|_| true)
    }

    /// The conversation, with what the hooks have written so far. Writes to other fields cost no
    /// copy here.
    pub fn messages(&self) -> &[Message] {
        self.state_if(|field| S::SCHEMA.fields[field].reducer == ADD_MESSAGES)
            .messages()
    }

    /// The preview if a hook has written a field whose index `matters`, and otherwise the stored
    /// state.
    fn state_if(&self, matters: impl Fn(usize) -> bool) -> &S {
        let mut is_stale = false;
        ops::written::<S>(&self.update, &mut |field, _| is_stale |= matters(field));
        if !is_stale {
            return self.stored;
        }
        self.preview.get_or_init(|| {
            let mut state = self.stored.clone();
            // A write that is refused here fails the step later, with the reducer's own error.
            _ = state.apply(self.update.clone());
            state
        })
    }

    /// The node's `Ctx`.
    pub fn ctx(&self) -> &'a Ctx<C> {
        self.ctx
    }

    /// The agent's model.
    pub fn model(&self) -> &'a dyn ChatModel {
        self.host.model()
    }

    /// The calls of `reply` that no hook has written a result for.
    pub(in crate::agent) fn open_calls<'r>(&self, reply: &'r Message) -> Vec<&'r ToolCall> {
        let results = results_in::<S>(&self.update);
        let answered = results.iter().map(|result| result.call_id.as_str());
        unanswered(reply, answered.collect())
    }

    /// Writes to the state. After the model, a result for one of the reply's calls keeps that call
    /// from running.
    pub fn write(&mut self, mut update: S::Update) {
        ops::prepare::<S>(&mut update);
        self.update = S::combine(mem::take(&mut self.update), update);
        self.preview.take();
    }

    /// Ends the run. Before the model, the remaining hooks and the call are skipped. After it, the
    /// reply's calls get error results instead of running. In `after_agent` it does nothing.
    pub fn end(&mut self) {
        self.flow = Flow::End;
    }

    /// After the model, goes back to it: write a message that says why. The reply's calls get error
    /// results instead of running.
    pub fn ask_again(&mut self) {
        self.flow = self.flow.max(Flow::AskAgain);
    }
}

impl<S: HasMessages, C> fmt::Debug for Turn<'_, S, C> {
    debug_fields!(Turn { ctx, flow });
}
