//! A streamed reply in the modes `messages-tuple` and `messages`.

use serde::Serialize;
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

/// A reply or a piece of one, in LangChain's shape. A run may send thousands, so it is no [`Value`].
#[derive(Serialize)]
pub(super) struct Partial<'a> {
    #[serde(rename = "type")]
    kind: &'static str,
    id: &'a str,
    name: (),
    content: &'a str,
    additional_kwargs: Object,
    response_metadata: Object,
    tool_calls: Vec<Value>,
    invalid_tool_calls: [Value; 0],
    usage_metadata: (),
    /// Only a piece has this.
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_chunks: Option<Vec<Value>>,
}

impl<'a> Partial<'a> {
    fn new(kind: &'static str, id: &'a str, text: &'a str, reasoning: &str) -> Self {
        let mut additional_kwargs = Object::new();
        if !reasoning.is_empty() {
            additional_kwargs.insert("reasoning_content".into(), reasoning.into());
        }
        Self {
            kind,
            id,
            name: (),
            content: text,
            additional_kwargs,
            response_metadata: Object::new(),
            tool_calls: Vec::new(),
            invalid_tool_calls: [],
            usage_metadata: (),
            tool_call_chunks: None,
        }
    }
}

/// A call as far as its arguments can be read yet.
fn call_so_far(call: &Call) -> Value {
    let arguments: Object = serde_json::from_str(&call.arguments).unwrap_or_default();
    json!({ "type": "tool_call", "id": call.id, "name": call.name, "args": arguments })
}

impl Reply {
    /// Adds a piece, and returns it as a chunk of the message `id`.
    pub(super) fn add<'a>(&mut self, id: &'a str, delta: &'a Delta) -> Partial<'a> {
        let (text, reasoning) = match delta {
            Delta::Text(text) => (text.as_str(), ""),
            Delta::Reasoning(reasoning) => ("", reasoning.as_str()),
            _ => ("", ""),
        };
        self.text += text;
        self.reasoning += reasoning;
        let mut chunk = Partial::new("AIMessageChunk", id, text, reasoning);
        chunk.tool_call_chunks = Some(Vec::new());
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
                chunk.tool_calls.push(call_so_far(&call));
                self.calls.push(call);
            }
        }
        chunk.tool_call_chunks = Some(vec![piece]);
        chunk
    }

    pub(super) fn so_far<'a>(&'a self, id: &'a str) -> Partial<'a> {
        let mut reply = Partial::new("ai", id, &self.text, &self.reasoning);
        reply.tool_calls = self.calls.iter().map(call_so_far).collect();
        reply
    }
}
