//! Writes a message as LangChain's JSON.

use serde_json::{Map, Value, json};

use super::{
    call, facts,
    kept::{EXTRA, Kept, PARTS},
    note::{Annotations, CallNote, NOTE},
    part,
    read::type_of,
};
use crate::message::{Block, Message, Role, ToolCall};

impl Message {
    /// The message as LangChain's `model_dump()` has it, which is also what LangGraph's server
    /// sends. [`from_json`](Self::from_json) reads it back as an equal message.
    ///
    /// The metadata and the vendor data are in `additional_kwargs`, so whoever gets this sees them.
    ///
    /// - The key `stategraph.message` in `additional_kwargs` holds what LangChain has no place for,
    ///   such as vendor data and the exact text of arguments.
    /// - A call that is cut off, or whose arguments are no JSON object, is among the
    ///   `invalid_tool_calls`.
    /// - Reasoning with Claude's signature is a `thinking` part. A block for which LangChain has no
    ///   part is a `non_standard` part.
    ///
    /// A message that came from LangChain goes back with its parts and fields as they were, except
    /// that a lone plain text part becomes a string, and a string in a list becomes a part. What no
    /// longer fits after an edit, and what LangChain would refuse, goes into `additional_kwargs`
    /// under `stategraph.parts` or `stategraph.extra`.
    ///
    /// LangChain's `convert_to_messages` moves a field that it does not know into
    /// `additional_kwargs`, so such a field comes back as plain metadata.
    ///
    /// ```
    /// use stategraph::message::{Message, ToolCall};
    ///
    /// let call = ToolCall::new("1", "add", r#"{"a":2}"#);
    /// let reply = Message::assistant("One moment.").with_block(call);
    /// let json = reply.to_langchain();
    /// assert_eq!(json["type"], "ai");
    /// assert_eq!(json["tool_calls"][0]["args"]["a"], 2);
    /// assert_eq!(Message::from_json(&json), Ok(reply));
    /// ```
    pub fn to_langchain(&self) -> Value {
        // What was kept of imported JSON goes back to where it came from. If it does not fit there,
        // as after some edits, it travels in `additional_kwargs` like any other metadata.
        let kept = Kept::all_of(self);
        let extra = self.metadata.get(EXTRA).and_then(Value::as_object);
        for (kept, extra) in [(kept.as_deref(), extra), (None, extra)] {
            if kept.is_some() || extra.is_some() {
                let json = write(self, kept, extra);
                if Self::from_json(&json).as_ref() == Ok(self) {
                    return json;
                }
            }
        }
        write(self, None, None)
    }
}

fn write(message: &Message, kept: Option<&[Kept]>, extra: Option<&Map<String, Value>>) -> Value {
    let (parts, calls) = split(message, kept.unwrap_or_default());
    let mut json = json!({
        "type": type_of(message.role),
        "id": message.id,
        "name": message.name,
        "content": content(parts, !calls.is_empty()),
        "additional_kwargs": {},
        "response_metadata": facts::write_response(message),
    });
    match message.role {
        Role::Assistant => {
            let entries = |is_valid| {
                let calls = calls.iter().filter(|each| each.is_valid() == is_valid);
                calls.map(|each| each.entry.clone()).collect()
            };
            json["tool_calls"] = entries(true);
            json["invalid_tool_calls"] = entries(false);
            json["usage_metadata"] = message.usage().map(facts::write_usage).into();
        }
        Role::Tool => {
            json["tool_call_id"] = message.tool_call_id().unwrap_or_default().into();
            json["artifact"] = Value::Null;
            json["status"] = if message.is_error { "error" } else { "success" }.into();
        }
        Role::System | Role::User => {}
    }

    let mut kwargs = message.metadata.clone();
    if kept.is_some() {
        kwargs.remove(PARTS);
    }
    if let Some(extra) = extra {
        kwargs.remove(EXTRA);
        for (key, value) in extra {
            let says_more = match key.as_str() {
                "response_metadata" | "usage_metadata" => value.is_object(),
                "type" => value.as_str().is_some_and(|kind| kind.ends_with("Chunk")),
                "artifact" => true,
                _ => json.get(key).is_none(),
            };
            if says_more {
                json[key] = value.clone();
            }
        }
    }
    let told = facts::read_response(&json["response_metadata"]);
    kwargs.retain(|key, value| told.get(key) != Some(value));
    let note = Annotations::of(message, notes(&calls, message.content.len()));
    if note != Annotations::default() {
        kwargs.insert(NOTE.to_owned(), json!(note));
    }
    json["additional_kwargs"] = kwargs.into();
    json
}

struct Call<'a> {
    call: &'a ToolCall,
    entry: Value,
    /// Its place among the blocks, unless a part of the content marks that.
    place: Option<usize>,
}

impl Call<'_> {
    fn is_valid(&self) -> bool {
        self.entry["type"] == "tool_call"
    }
}

/// The parts of the content, and the calls in the order of their two lists.
fn split<'a>(message: &'a Message, kept: &[Kept]) -> (Vec<Value>, Vec<Call<'a>>) {
    let nothing = Kept::default();
    let mut parts = Vec::new();
    let mut calls = Vec::new();
    for (place, block) in message.content.iter().enumerate() {
        let kept = kept.get(place).unwrap_or(&nothing);
        let part = kept.part(block);
        match block {
            Block::ToolCall(call) if message.role == Role::Assistant => {
                calls.push(Call {
                    call,
                    entry: call::langchain(call, &kept.fields),
                    place: part.is_none().then_some(place),
                });
                parts.extend(part);
            }
            _ => parts.push(part.unwrap_or_else(|| part::langchain(block))),
        }
    }
    calls.sort_by_key(|each| !each.is_valid());
    (parts, calls)
}

fn notes(calls: &[Call<'_>], block_count: usize) -> Vec<CallNote> {
    let places: Vec<_> = calls.iter().filter_map(|each| each.place).collect();
    let last_places = block_count - places.len()..block_count;
    let come_last = places.into_iter().eq(last_places);
    calls
        .iter()
        .map(|each| CallNote::of(each.call, each.place.filter(|_| !come_last)))
        .collect()
}

/// Plain text where that loses nothing. Beside calls, empty text stands for no content.
fn content(parts: Vec<Value>, has_calls: bool) -> Value {
    match part::lone_text(&parts) {
        Some(text) if !(text.is_empty() && has_calls) => text.into(),
        None if parts.is_empty() && has_calls => "".into(),
        _ => parts.into(),
    }
}

/// A message as the [JSON view](crate::json) has it, which is LangChain's form.
#[cfg(feature = "schemars")]
impl schemars::JsonSchema for Message {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Message".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "type": "object",
            "properties": {
                "type": { "enum": ["human", "ai", "system", "tool"] },
                "id": { "type": ["string", "null"] },
                "content": { "type": ["string", "array"] },
            },
            "required": ["type", "content"],
        })
    }
}
