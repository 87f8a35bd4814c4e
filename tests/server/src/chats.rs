//! The graphs with a model.

use serde_json::json;
use stategraph::{
    agent::{DecisionKind, Review},
    async_trait,
    message::Role,
    model::{ModelError, ModelReply},
    prelude::*,
};
use uuid::Uuid;

/// A scripted model keeps every request, so a server gets a new one for each.
struct Echo {
    has_tools: bool,
}

#[async_trait]
impl ChatModel for Echo {
    async fn chat(&self, request: ModelRequest<'_>) -> Result<ModelReply, ModelError> {
        let reply = self.reply_to(request.messages());
        ScriptedModel::new().reply(reply).chat(request).await
    }
}

impl Echo {
    fn reply_to(&self, messages: &[Message]) -> ModelReply {
        let last = messages.last();
        let text = last.map(Message::text).unwrap_or_default();
        if self.has_tools {
            if last.is_some_and(|last| last.role() == Role::Tool) {
                return format!("Tool said: {text}").into();
            }
            if let Some(call) = call_in(&text) {
                return call.into();
            }
        }
        let by_user = messages
            .iter()
            .filter(|message| message.role() == Role::User);
        format!("Reply {}: {text}", by_user.count()).into()
    }
}

fn call_in(text: &str) -> Option<ToolCall> {
    let number = |digits: &str| digits.parse::<u64>().ok();
    let (name, arguments) = match Vec::from_iter(text.split(' '))[..] {
        ["add", a, b] => ("add", json!({ "a": number(a)?, "b": number(b)? })),
        ["mail", to] => ("send_mail", json!({ "to": to })),
        _ => return None,
    };
    Some(ToolCall::new(Uuid::now_v7(), name, arguments))
}

async fn model(state: &MessagesState) -> Result<MessagesStateUpdate, NodeError> {
    let request = ModelRequest::new(&state.messages);
    let reply = Echo { has_tools: false }.chat(request).await?;
    Ok(MessagesState::update().messages(reply))
}

graph! {
    pub Chat<MessagesState> {
        nodes { model }
        START -> model -> END;
    }
}

/// Adds two numbers.
#[tool]
fn add(a: i64, b: i64) -> String {
    (i128::from(a) + i128::from(b)).to_string()
}

/// Sends a mail.
#[tool]
fn send_mail(to: String) -> String {
    format!("sent to {to}")
}

pub fn agent() -> Agent {
    let decisions = [
        DecisionKind::Approve,
        DecisionKind::Edit,
        DecisionKind::Reject,
    ];
    create_agent(Echo { has_tools: true })
        .tools(tools![add, send_mail])
        .middleware(Approval::of([Review::new("send_mail").allow(decisions)]))
        .build()
        .expect("the approval names one of the tools")
}
