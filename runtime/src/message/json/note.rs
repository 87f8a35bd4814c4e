//! What a message has that LangChain's JSON has no place for. It travels in `additional_kwargs`,
//! which LangChain keeps as it is.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::call;
use crate::message::{Message, Role, ToolCall, Usage, VendorData};

/// The key in `additional_kwargs`. It ends up in others' storage.
pub(super) const NOTE: &str = "stategraph.message";

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Annotations {
    #[serde(skip_serializing_if = "VendorData::is_empty")]
    vendor: VendorData,
    /// One for each call, or none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    calls: Vec<CallNote>,
    // LangChain has the next three only for one role each.
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Box<Usage>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Box<str>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_error: bool,
    /// A tool message lacks the id of its call, which LangChain requires.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    lacks_call_id: bool,
    /// It has no blocks. LangChain may turn an empty list into empty text.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    lacks_content: bool,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct CallNote {
    id: String,
    /// Its place among the blocks, unless the calls come last and in the order of their lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    place: Option<usize>,
    /// The text of the arguments, if writing their value gives another.
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<String>,
    #[serde(skip_serializing_if = "VendorData::is_empty")]
    vendor: VendorData,
}

impl CallNote {
    pub fn of(call: &ToolCall, place: Option<usize>) -> Self {
        let rewritten = call::args(call).map(|args| args.to_string());
        let differs = rewritten.is_some_and(|text| text != call.arguments());
        Self {
            id: call.id().to_owned(),
            place,
            arguments: differs.then(|| call.arguments().to_owned()),
            vendor: call.vendor().clone(),
        }
    }

    fn is_needed(&self) -> bool {
        self.place.is_some() || self.arguments.is_some() || !self.vendor.is_empty()
    }
}

impl Annotations {
    pub fn of(message: &Message, mut calls: Vec<CallNote>) -> Self {
        if !calls.iter().any(CallNote::is_needed) {
            calls.clear();
        }
        let is_reply = message.role == Role::Assistant;
        let is_result = message.role == Role::Tool;
        Self {
            vendor: message.vendor.clone(),
            calls,
            usage: message.usage.clone().filter(|_| !is_reply),
            tool_call_id: message.tool_call_id.clone().filter(|_| !is_result),
            is_error: message.is_error && !is_result,
            lacks_call_id: is_result && message.tool_call_id.is_none(),
            lacks_content: message.content.is_empty(),
        }
    }

    /// `call` as it was written, and its place among the blocks if that was noted.
    pub fn restore_call(&mut self, mut call: ToolCall) -> (ToolCall, Option<usize>) {
        let Some(at) = self.calls.iter().position(|note| note.id == call.id()) else {
            return (call, None);
        };
        let note = self.calls.remove(at);
        // If the arguments were edited meanwhile, the edit counts.
        if let Some(text) = note.arguments
            && let Ok(noted) = serde_json::from_str::<Value>(&text)
            && call::args(&call) == Some(noted)
        {
            call = call.rewritten(note.id, text);
        }
        for (vendor, data) in note.vendor.into_entries() {
            call = call.with_vendor(vendor, data);
        }
        (call, note.place)
    }

    /// Restores all but the calls.
    pub fn restore(self, message: &mut Message) {
        for (vendor, data) in self.vendor.into_entries() {
            message.vendor.insert(vendor, data);
        }
        message.usage = message.usage.take().or(self.usage);
        message.tool_call_id = message.tool_call_id.take().or(self.tool_call_id);
        message.is_error |= self.is_error;
        if self.lacks_call_id {
            message.tool_call_id.take_if(|id| id.is_empty());
        }
        if self.lacks_content && message.content == ["".into()] {
            message.content.clear();
        }
    }
}
