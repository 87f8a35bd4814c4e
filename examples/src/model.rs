//! Chooses the model of an example.

use std::{env, sync::Arc, time::Duration};

use serde_json::Value;
use stategraph::{
    message::{Message, ToolCall},
    model::{self, Anthropic, ChatModel, ModelError, ModelReply, OpenAi, ScriptedModel},
};

/// Any model, cheap to clone.
pub type Model = Arc<dyn ChatModel>;

/// The real model that the environment names, or else one that replies by `script`. Says which.
///
/// `MODEL` names a provider and a model, as in `anthropic:claude-sonnet-5-6`, `openai:gpt-6-sol` or
/// `openai-chat:qwen3`. Without it, `OPENAI_MODEL` names a model for Chat Completions, or
/// `ANTHROPIC_MODEL` one for Messages.
pub fn real_or_scripted(script: fn(&Scene<'_>) -> ModelReply) -> Result<Model, ModelError> {
    real_or_paced(script, Duration::ZERO)
}

/// The same, with a script that takes `pace` for each word.
pub fn real_or_paced(
    script: fn(&Scene<'_>) -> ModelReply,
    pace: Duration,
) -> Result<Model, ModelError> {
    let named = |variable| env::var(variable).ok().filter(|name| !name.is_empty());
    if let Some(name) = named("MODEL") {
        eprintln!("(using the model {name})");
        return model::from_name(&name);
    }
    if let Some(name) = named("OPENAI_MODEL") {
        eprintln!("(using the model {name})");
        return Ok(Arc::new(OpenAi::from_env()?));
    }
    if let Some(name) = named("ANTHROPIC_MODEL") {
        eprintln!("(using the model {name})");
        return Ok(Arc::new(Anthropic::from_env()?));
    }
    eprintln!(
        "(using a scripted model; for a real one set MODEL, say to anthropic:claude-sonnet-5-6)"
    );
    let model = ScriptedModel::from_fn(move |request| {
        let system = request.system_prompt().unwrap_or_default();
        let messages = request.messages();
        let last = messages.last().map(Message::text).unwrap_or_default();
        Ok(script(&Scene {
            system,
            messages,
            last: &last,
        }))
    });
    Ok(Arc::new(model.with_pace(pace)))
}

/// What a script decides on.
pub struct Scene<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    /// The text of the last message.
    pub last: &'a str,
}

impl Scene<'_> {
    /// The tool that the last message is a result of.
    pub fn result_of(&self) -> Option<&str> {
        self.messages
            .last()
            .filter(|last| last.tool_call_id().is_some())?
            .name()
    }

    /// Whether the request comes from `Summarization`.
    pub fn wants_summary(&self) -> bool {
        self.last.starts_with("Conversation:") || self.last.starts_with("Summary so far:")
    }

    /// A reply that calls `tool`.
    pub fn call(&self, tool: &str, arguments: Value) -> ModelReply {
        ToolCall::new(format!("call_{}", self.messages.len()), tool, arguments).into()
    }
}
