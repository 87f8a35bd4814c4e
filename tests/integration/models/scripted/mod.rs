//! A model behind the strict server. A script says what it replies, and the reply goes out as the
//! provider would send it, with signed thinking or encrypted reasoning.

mod reading;
mod writing;

use stategraph::model::ModelReply;

pub use self::reading::Asked;
use super::server::{Play, Request, Server};

/// A current model for each protocol and each set of rules, as `model::from_name` takes it.
pub const MODELS: [&str; 5] = [
    "openai:gpt-6.2-sol",
    "anthropic:claude-sonnet-5-6",
    "openai-chat:gpt-5.4",
    "openai-chat:gemini-3.6-flash",
    "openai-chat:qwen3.5-27b",
];

pub async fn serving(script: impl Fn(&Asked) -> ModelReply + Send + Sync + 'static) -> Server {
    Server::computing(move |request| reply(request, &script)).await
}

pub fn reply(request: &Request, script: impl Fn(&Asked) -> ModelReply) -> Play {
    let asked = Asked::of(request);
    Play::stream(writing::stream(request, &asked, script(&asked).message()))
}
