//! Writes a message as one of OpenAI's Chat Completions.

use serde_json::{Value, json};

use super::{
    call,
    kept::{EXTRA, Kept, OPENAI_ROLE, PARTS},
    part,
};
use crate::message::{Block, Message, Role, ToolCall};

/// What [`Message::to_openai`] returns.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct OpenAiJson {
    /// The message, with only the fields that the API takes.
    pub json: Value,
    /// What had no place in it. `N` is an index into [`Message::blocks`].
    ///
    /// - `id`, `usage`, `vendor`, `is_error` or `metadata.KEY` is that field. The metadata includes
    ///   a reply's finish reason, model and response id.
    /// - `name` is left out of a tool message, and `tool_call_id` out of any other.
    /// - `content[N]` is a whole block: reasoning, a vendor's block, a file by URL, a picture or
    ///   file that is not the user's, or a call that is not the assistant's.
    /// - `content[N].cut_off` and `content[N].vendor` are those fields of a call, and
    ///   `content[N].extra` is what was kept of an imported part.
    /// - `content[N].place` means that this text followed a call, and comes before the call in the
    ///   JSON.
    pub left_out: Vec<String>,
}

impl Message {
    /// The message as an entry of `messages` in a request to OpenAI's Chat Completions. That API
    /// refuses fields that it does not know, so the result also names all that was left out.
    ///
    /// A message that was read from such a request goes back as it came, except that a lone plain
    /// text part becomes a string, and empty content beside calls becomes null.
    ///
    /// ```
    /// use serde_json::json;
    /// use stategraph::message::Message;
    ///
    /// let written = Message::user("Hi").with_id("m1").to_openai();
    /// assert_eq!(written.json, json!({"role": "user", "content": "Hi"}));
    /// assert_eq!(written.left_out, ["id"]);
    /// ```
    pub fn to_openai(&self) -> OpenAiJson {
        let mut out = OpenAiJson {
            json: json!({ "role": self.role }),
            left_out: Vec::new(),
        };
        let kept = Kept::all_of(self);
        out.write_fields(self);
        out.write_metadata(self, kept.is_some());
        out.write_blocks(self, &kept.unwrap_or_default());
        out
    }
}

impl OpenAiJson {
    fn leave_out_if(&mut self, is_lost: bool, name: impl ToString) {
        if is_lost {
            self.left_out.push(name.to_string());
        }
    }

    fn write_fields(&mut self, message: &Message) {
        let is_result = message.role == Role::Tool;
        if is_result {
            self.json["tool_call_id"] = message.tool_call_id().unwrap_or_default().into();
        } else if let Some(name) = message.name() {
            self.json["name"] = name.into();
        }
        self.leave_out_if(message.id.is_some(), "id");
        self.leave_out_if(is_result && message.name.is_some(), "name");
        self.leave_out_if(!is_result && message.tool_call_id.is_some(), "tool_call_id");
        self.leave_out_if(message.is_error, "is_error");
        self.leave_out_if(message.usage.is_some(), "usage");
        self.leave_out_if(!message.vendor.is_empty(), "vendor");
    }

    fn write_metadata(&mut self, message: &Message, parts_fit: bool) {
        for (key, value) in &message.metadata {
            match (key.as_str(), value) {
                (OPENAI_ROLE, _) if message.role == Role::System && value == "developer" => {
                    self.json["role"] = value.clone();
                }
                (PARTS, _) if parts_fit => {}
                (EXTRA, Value::Object(extra)) => {
                    for (key, value) in extra {
                        self.write_extra(message.role, key, value);
                    }
                }
                _ => self.left_out.push(format!("metadata.{key}")),
            }
        }
    }

    fn write_extra(&mut self, role: Role, key: &str, value: &Value) {
        let written = match (role, key) {
            (Role::Assistant, "refusal" | "function_call") => Some(value.clone()),
            // A request refers to the audio of a reply by its id alone.
            (Role::Assistant, "audio") => value.get("id").map(|id| json!({ "id": id })),
            _ => None,
        };
        let is_lost = written.as_ref() != Some(value);
        self.leave_out_if(is_lost, format_args!("metadata.{EXTRA}.{key}"));
        if let Some(written) = written {
            self.json[key] = written;
        }
    }

    fn write_blocks(&mut self, message: &Message, kept: &[Kept]) {
        let nothing = Kept::default();
        let mut parts = Vec::new();
        let mut calls = Vec::new();
        for (place, block) in message.content.iter().enumerate() {
            let kept = kept.get(place).unwrap_or(&nothing);
            if let (Role::Assistant, Block::ToolCall(call)) = (message.role, block) {
                calls.push(self.call(call, kept, place));
            } else if let Some(part) = self.part(message.role, block, kept, place) {
                parts.push(part);
                // The content comes before all calls.
                self.leave_out_if(!calls.is_empty(), format_args!("content[{place}].place"));
            } else {
                self.left_out.push(format!("content[{place}]"));
            }
        }
        if !calls.is_empty() {
            self.json["tool_calls"] = calls.into();
        }
        let stand_ins = ["tool_calls", "function_call", "refusal", "audio"];
        let needs_content = stand_ins.iter().all(|key| self.json[key].is_null());
        self.json["content"] = match part::lone_text(&parts) {
            Some(text) => text.into(),
            None if !parts.is_empty() => parts.into(),
            None if needs_content => "".into(),
            None => Value::Null,
        };
    }

    fn call(&mut self, call: &ToolCall, kept: &Kept, place: usize) -> Value {
        let is_custom = kept.fields.get("type") == Some(&json!("custom"));
        let has_extra = kept.has_part() || kept.fields.len() > usize::from(is_custom);
        self.leave_out_if(call.is_cut_off(), format_args!("content[{place}].cut_off"));
        self.leave_out_if(
            !call.vendor().is_empty(),
            format_args!("content[{place}].vendor"),
        );
        self.leave_out_if(has_extra, format_args!("content[{place}].extra"));
        call::openai(call, is_custom)
    }

    fn part(&mut self, role: Role, block: &Block, kept: &Kept, place: usize) -> Option<Value> {
        if role != Role::User && !matches!(block, Block::Text(_)) {
            return None;
        }
        let mut part = part::openai(block)?;
        let original = kept.part(block).unwrap_or_default();
        if role == Role::Assistant && original["type"] == "refusal" {
            part = json!({ "type": "refusal", "refusal": part["text"] });
        } else if let Some(breakpoint) = original.get("prompt_cache_breakpoint") {
            part["prompt_cache_breakpoint"] = breakpoint.clone();
        }
        if let (Block::Image(_), Some(detail)) = (block, original["image_url"].get("detail")) {
            part["image_url"]["detail"] = detail.clone();
        }
        let has_extra = !kept.fields.is_empty() || (kept.has_part() && original != part);
        self.leave_out_if(has_extra, format_args!("content[{place}].extra"));
        Some(part)
    }
}
