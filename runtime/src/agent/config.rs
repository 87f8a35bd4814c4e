//! What the nodes of an agent share.

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use super::{
    marks::CALL_COUNTS,
    middleware::{Host, Layers, ModelCall, NextModel, Turn},
    run_hooks::RunHooks,
    tool_node::ToolNode,
};
use crate::{
    engine::ctx::Ctx,
    error::NodeError,
    message::{HasMessages, Message},
    model::{ChatModel, ModelReply, ModelRequest},
    util::future::BoxFuture,
};

type Compose<S, C> = dyn Fn(&S, &Ctx<C>) -> String + Send + Sync;
type Fetch<S, C> =
    dyn for<'a> Fn(&'a S, &'a Ctx<C>) -> BoxFuture<'a, Result<String, NodeError>> + Send + Sync;

/// An agent's system prompt.
pub(super) enum Prompt<S, C> {
    Fixed(String),
    Computed(Box<Compose<S, C>>),
    Fetched(Box<Fetch<S, C>>),
}

pub(super) struct AgentConfig<S: HasMessages, C> {
    pub(super) model: Box<dyn ChatModel>,
    pub(super) name: Option<String>,
    pub(super) prompt: Option<Prompt<S, C>>,
    /// This also holds the middleware, for the model hooks as well as the tool hooks.
    pub(super) tools: ToolNode<S, C>,
    /// The middleware that also stands around the calls for a summary.
    pub(super) summary_layers: Arc<Layers<S, C>>,
    pub(super) run_hooks: OnceLock<RunHooks<S, C>>,
}

impl<S: HasMessages, C: Send + Sync + 'static> AgentConfig<S, C> {
    /// The hooks before and after a run. Finding them takes a `Turn`, so it waits for the first node.
    pub(super) fn run_hooks(&self, state: &S, ctx: &Ctx<C>) -> &RunHooks<S, C> {
        self.run_hooks
            .get_or_init(|| RunHooks::among(&self.tools.layers, Turn::new(state, ctx, self)))
    }

    async fn prompt(&self, state: &S, ctx: &Ctx<C>) -> Result<Option<Cow<'_, str>>, NodeError> {
        Ok(match &self.prompt {
            None => None,
            Some(Prompt::Fixed(text)) => Some(Cow::Borrowed(text.as_str())),
            Some(Prompt::Computed(compose)) => Some(compose(state, ctx).into()),
            Some(Prompt::Fetched(fetch)) => Some(fetch(state, ctx).await?.into()),
        })
    }

    /// Calls the model through the `wrap_model_call` hooks.
    pub(super) async fn call_model(&self, state: &S, ctx: &Ctx<C>) -> Result<Message, NodeError> {
        let mut request = ModelRequest::new(state.messages()).with_tools(self.tools.specs());
        if let Some(prompt) = self.prompt(state, ctx).await? {
            request = request.with_system_prompt(prompt);
        }
        let call = ModelCall {
            request,
            model: &*self.model,
            state,
            ctx,
            is_summary: false,
            has_overflowed: None,
        };
        let reply = NextModel(&self.tools.layers).run(call).await?;
        Ok(reply.into_message())
    }

    /// Runs the `after_model` hooks, innermost first.
    pub(super) async fn after_model(
        &self,
        turn: &mut Turn<'_, S, C>,
        reply: &mut Message,
    ) -> Result<(), NodeError> {
        for layer in self.tools.layers.iter().rev() {
            let counts = reply.metadata().get(CALL_COUNTS).cloned();
            let reason = reply.finish_reason();
            layer.after_model(turn, reply).await?;
            // A hook that replaces the reply must not switch the limits off.
            if let Some(counts) = counts
                && !reply.metadata().contains_key(CALL_COUNTS)
            {
                reply.metadata_mut().insert(CALL_COUNTS.into(), counts);
            }
            // Nor must it make a cut-off answer pass for a whole one.
            if let Some(reason) = reason
                && reply.finish_reason().is_none()
            {
                *reply = reply.clone().with_finish_reason(reason);
            }
        }
        Ok(())
    }
}

impl<S: HasMessages, C: Send + Sync + 'static> Host<S, C> for AgentConfig<S, C> {
    fn model(&self) -> &dyn ChatModel {
        &*self.model
    }

    fn preamble<'a>(
        &'a self,
        state: &'a S,
        ctx: &'a Ctx<C>,
    ) -> BoxFuture<'a, Result<Message, NodeError>> {
        Box::pin(async move {
            let prompt = self.prompt(state, ctx).await?;
            let mut text = prompt.unwrap_or_default().into_owned();
            for tool in self.tools.specs() {
                text += &format!("{}{}{}", tool.name(), tool.description(), tool.parameters());
            }
            Ok(Message::system(text))
        })
    }

    fn call_summarizer<'a>(
        &'a self,
        call: ModelCall<'a, S, C>,
    ) -> BoxFuture<'a, Result<ModelReply, NodeError>> {
        Box::pin(async move { NextModel(&self.summary_layers).run(call).await })
    }
}
