//! A streamed reply in the modes `messages-tuple` and `messages`.

use serde_json::{Value, json};
use stategraph::message::Delta;

use crate::wire::Object;

/// The pieces of one reply so far.
#[derive(Default)]
pub(super) struct Reply {
    text: String,
    reasoning: String,
    calls: Vec<Call>,
}

struct Call {
    id: String,
    name: String,
    arguments: String,
}

fn message(kind: &str, id: &str, text: &str, reasoning: &str) -> Value {
    let mut kwargs = Object::new();
    if !reasoning.is_empty() {
        kwargs.insert("reasoning_content".into(), reasoning.into());
    }
    json!({
        "type": kind,
        "id": id,
        "name": null,
        "content": text,
        "additional_kwargs": kwargs,
        "response_metadata": {},
        "tool_calls": [],
        "invalid_tool_calls": [],
        "usage_metadata": null,
    })
}

/// A call as far as its arguments can be read yet.
fn call_so_far(call: &Call) -> Value {
    let arguments: Object = serde_json::from_str(&call.arguments).unwrap_or_default();
    json!({ "type": "tool_call", "id": call.id, "name": call.name, "args": arguments })
}

impl Reply {
    /// Adds a piece, and returns it as a chunk of the message `id`.
    pub(super) fn add(&mut self, id: &str, delta: &Delta) -> Value {
        let (text, reasoning) = match delta {
            Delta::Text(text) => (text.as_str(), ""),
            Delta::Reasoning(reasoning) => ("", reasoning.as_str()),
            _ => ("", ""),
        };
        self.text += text;
        self.reasoning += reasoning;
        let mut chunk = message("AIMessageChunk", id, text, reasoning);
        chunk["tool_call_chunks"] = json!([]);
        let Delta::ToolCall {
            id,
            name,
            arguments,
            ..
        } = delta
        else {
            return chunk;
        };

        // Clients join all that a call's chunks have, so only the first has its id and name.
        let mut piece =
            json!({ "type": "tool_call_chunk", "id": null, "name": null, "args": arguments });
        match self.calls.iter().position(|call| call.id == *id) {
            Some(index) => {
                self.calls[index].arguments += arguments;
                piece["index"] = index.into();
            }
            None => {
                let call = Call {
                    id: id.clone(),
                    name: name.clone(),
                    arguments: arguments.clone(),
                };
                piece["id"] = json!(id);
                piece["name"] = json!(name);
                piece["index"] = self.calls.len().into();
                chunk["tool_calls"] = json!([call_so_far(&call)]);
                self.calls.push(call);
            }
        }
        chunk["tool_call_chunks"] = json!([piece]);
        chunk
    }

    pub(super) fn so_far(&self, id: &str) -> Value {
        let mut reply = message("ai", id, &self.text, &self.reasoning);
        reply["tool_calls"] = self.calls.iter().map(call_so_far).collect();
        reply
    }
}
