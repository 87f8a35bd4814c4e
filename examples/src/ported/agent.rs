//! The agent, whose refunds need approval as they did in LangGraph.

use stategraph::{
    Error,
    message::Usage,
    model::{ModelReply, ScriptedModel},
    prelude::*,
};

/// Tells the weather.
#[tool]
pub fn weather(city: &str) -> String {
    format!("sunny in {city}")
}

/// Pays money back.
#[tool]
pub fn refund(cents: u32) -> String {
    format!("paid {cents}")
}

/// Repeats the last message.
pub fn model() -> ScriptedModel {
    ScriptedModel::from_fn(|request| {
        let last = request.messages().last().map(Message::text);
        let reply = Message::assistant(format!("Re: {}", last.unwrap_or_default()));
        Ok(ModelReply::new(reply.with_usage(Usage::new(10, 2))))
    })
}

pub fn build() -> Result<Agent, Error> {
    create_agent(model())
        .tools(tools![weather, refund])
        .middleware(Approval::of(["refund"]))
        .build()
}
