//! A message in the command protocol: a start, its blocks with their pieces, and a finish.

use serde_json::{Value, json};
use stategraph::message::{Block, Delta, Message, Role};

use crate::wire::Object;

/// A message that has started and not yet finished.
pub(super) struct OpenMessage {
    pub(super) id: String,
    blocks: Vec<OpenBlock>,
}

struct OpenBlock {
    kind: Kind,
    text: String,
}

#[derive(PartialEq)]
enum Kind {
    Text,
    Reasoning,
    Call { id: String, name: String },
}

impl OpenMessage {
    pub(super) fn start(id: &str, role: Role, events: &mut Vec<Value>) -> Self {
        let role = match role {
            Role::User => "human",
            Role::System => "system",
            _ => "ai",
        };
        events.push(json!({ "event": "message-start", "role": role, "id": id }));
        Self {
            id: id.into(),
            blocks: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, delta: &Delta, events: &mut Vec<Value>) {
        match delta {
            Delta::Text(text) => self.add_piece(Kind::Text, text, events),
            Delta::Reasoning(text) => self.add_piece(Kind::Reasoning, text, events),
            Delta::ToolCall {
                id,
                name,
                arguments,
                ..
            } => {
                let kind = Kind::Call {
                    id: id.clone(),
                    name: name.clone(),
                };
                self.add_piece(kind, arguments, events);
            }
            Delta::Whole(message) => self.add_whole(message, events),
            _ => {}
        }
    }

    /// Pictures and files reach the client with the state.
    fn add_whole(&mut self, message: &Message, events: &mut Vec<Value>) {
        for block in message.blocks() {
            match block {
                Block::Text(text) => self.add_piece(Kind::Text, text, events),
                Block::ToolCall(call) => self.add(
                    &Delta::tool_call(call.id(), call.name(), call.arguments()),
                    events,
                ),
                _ => {}
            }
        }
    }

    /// The pieces of several calls may come in turns, so every block stays open until the finish.
    fn add_piece(&mut self, kind: Kind, piece: &str, events: &mut Vec<Value>) {
        let delta = match kind {
            Kind::Text => json!({ "type": "text-delta", "text": piece }),
            Kind::Reasoning => json!({ "type": "reasoning-delta", "reasoning": piece }),
            Kind::Call { .. } => json!({ "type": "tool-call-delta", "args": piece }),
        };
        let found = self.blocks.iter().position(|block| block.kind == kind);
        let index = found.unwrap_or(self.blocks.len());
        if found.is_none() {
            let block = OpenBlock {
                kind,
                text: String::new(),
            };
            events.push(json!({
                "event": "content-block-start",
                "index": index,
                "content": block.started(index),
            }));
            self.blocks.push(block);
        }
        if !piece.is_empty() {
            self.blocks[index].text += piece;
            events.push(json!({ "event": "content-block-delta", "index": index, "delta": delta }));
        }
    }

    pub(super) fn finish(self, events: &mut Vec<Value>) {
        for (index, block) in self.blocks.iter().enumerate() {
            events.push(json!({
                "event": "content-block-finish",
                "index": index,
                "content": block.finished(),
            }));
        }
        events.push(json!({ "event": "message-finish" }));
    }
}

impl OpenBlock {
    fn started(&self, index: usize) -> Value {
        match &self.kind {
            Kind::Call { id, name } => {
                json!({
                    "type": "tool_call_chunk",
                    "id": id,
                    "name": name,
                    "args": "",
                    "index": index,
                })
            }
            _ => self.finished(),
        }
    }

    fn finished(&self) -> Value {
        let text = &self.text;
        match &self.kind {
            Kind::Text => json!({ "type": "text", "text": text }),
            Kind::Reasoning => json!({ "type": "reasoning", "reasoning": text }),
            Kind::Call { id, name } => {
                match serde_json::from_str::<Object>(if text.is_empty() { "{}" } else { text }) {
                    Ok(args) => {
                        json!({ "type": "tool_call", "id": id, "name": name, "args": args })
                    }
                    Err(cause) => {
                        json!({
                            "type": "invalid_tool_call",
                            "id": id,
                            "name": name,
                            "args": text,
                            "error": cause.to_string(),
                        })
                    }
                }
            }
        }
    }
}
