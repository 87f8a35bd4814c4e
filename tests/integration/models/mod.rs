//! Chat models: the scripted one, and both clients against a strict server on loopback.

mod agents;
mod anthropic_replies;
mod anthropic_requests;
mod assembly;
mod claude;
mod compatible;
mod current_models;
mod cuts;
mod embeddings;
mod every_client;
mod failures;
pub mod frames;
mod graphs;
mod live;
mod openai_replies;
mod openai_requests;
mod recording;
mod refusals;
mod responses;
mod rules;
mod scripted;
pub mod server;
mod settings;
mod silence;
mod transcripts;
mod typed;
mod usage;

use serde_json::json;
use stategraph::{
    message::ToolCall,
    model::{ModelError, ModelReply, ToolSpec},
    prelude::*,
};

async fn ask(model: &dyn ChatModel) -> Result<ModelReply, ModelError> {
    model.chat(ModelRequest::new(&[Message::user("Hi")])).await
}

fn tool(name: &str) -> ToolSpec {
    let city = json!({ "type": "string", "enum": ["Paris", "Rome"] });
    ToolSpec::new(
        name,
        "Weather in a city",
        json!({ "type": "object", "properties": { "city": city }, "required": ["city"] }),
    )
}

fn calling(ids: &[&str]) -> Message {
    Message::new(Role::Assistant).with_blocks(
        ids.iter()
            .map(|&id| ToolCall::new(id, "weather", "{}").into()),
    )
}

/// The id, name and arguments of each call.
fn calls(reply: &ModelReply) -> Vec<(&str, &str, &str)> {
    reply
        .message()
        .tool_calls()
        .map(|call| (call.id(), call.name(), call.arguments()))
        .collect()
}

fn cut_off_calls(reply: &ModelReply) -> impl Iterator<Item = &ToolCall> {
    reply
        .message()
        .tool_calls()
        .filter(|call| call.is_cut_off())
}
