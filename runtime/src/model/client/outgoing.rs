//! A request while it is written, and the warnings about what it cannot carry.

use std::{borrow::Cow, cell::RefCell, collections::HashSet, sync::Mutex};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::settings::ChatSettings;
use crate::{
    message::{Block, File, FileSource, Message, Role, vendor::UNKNOWN_PART},
    model::{
        FinishReason, ModelRequest, ToolChoice,
        extra::ExtraBody,
        transcript::{repair_transcript, unclaimed_results},
    },
    util::sync::lock,
};

/// The user's turn that follows a conversation which ends with the assistant.
pub(crate) const YOUR_TURN: &str = "(It is your turn. Follow your instructions.)";

/// The warnings about settings that a client has given. They would be the same for each request.
#[derive(Debug, Default)]
pub(crate) struct GivenWarnings(Mutex<HashSet<&'static str>>);

/// What an encoder writes a request from.
pub(crate) struct Outgoing<'a> {
    pub request: &'a ModelRequest<'a>,
    pub model: &'a str,
    /// The name under which this client stores opaque data in messages.
    pub vendor: &'a str,
    pub settings: &'a ChatSettings,
    /// Whether stored reasoning goes back. It does not once the server has refused it.
    pub replays_reasoning: bool,
    /// The user's extra fields: the request's, and then the client's.
    pub(super) extra_bodies: [&'a ExtraBody; 2],
    pub(super) given_warnings: &'a GivenWarnings,
    /// The kinds of content that were left out of this request.
    pub(super) left_out: RefCell<HashSet<String>>,
}

impl Outgoing<'_> {
    /// Warns, once for each client, that a setting is not sent as it was given.
    pub fn warn(&self, warning: &'static str) {
        if lock(&self.given_warnings.0).insert(warning) {
            tracing::warn!(target: "stategraph", model = self.model, "{warning}");
        }
    }

    /// Warns that `block` cannot be sent, and returns the note that the model gets in its place.
    /// An error would end the thread for good, because the block is in every later request.
    pub fn leave_out(&self, block: &Block, role: Role) -> String {
        let what = match block {
            Block::Text(_) => "text",
            Block::Image(_) => "an image",
            Block::File(_) => "a file",
            Block::ToolCall(_) => "a tool call",
            Block::Reasoning(_) => "reasoning",
            Block::Vendor(_) => "another vendor's block",
        };
        let warning = format!("{what} in a message of the role `{role}` is left out");
        if self.left_out.borrow_mut().insert(warning.clone()) {
            tracing::warn!(
                target: "stategraph",
                model = self.model,
                vendor = self.vendor,
                "{warning} of the request, because this API cannot take it there or in that form"
            );
        }
        format!("[Left out, because it cannot be sent to you: {what}.]")
    }

    /// Warns of a reply's `block` if it came from the user, and is not another provider's own.
    pub fn skip_in_reply(&self, block: &Block) {
        let is_users = match block {
            Block::Image(_) | Block::File(_) => true,
            Block::Vendor(data) => data.get(UNKNOWN_PART).is_some(),
            _ => false,
        };
        if is_users {
            self.leave_out(block, Role::Assistant);
        }
    }

    /// The text of a system message, which can hold nothing else.
    pub fn instructions_in(&self, message: &Message) -> String {
        for block in message.blocks() {
            if !matches!(block, Block::Text(_)) {
                self.leave_out(block, Role::System);
            }
        }
        message.text().into_owned()
    }

    /// The data of a block that is meant for this client, under its own name or that of its `api`.
    pub fn own_block<'b>(&self, block: &'b Block, api: &str) -> Option<&'b Value> {
        match block {
            Block::Vendor(data) => data.get(self.vendor).or_else(|| data.get(api)),
            _ => None,
        }
    }

    /// The request's messages in a form that a provider accepts.
    pub fn transcript(&self) -> Vec<Cow<'_, Message>> {
        let messages = self.request.messages();
        if unclaimed_results(messages) > 0 {
            tracing::warn!(
                target: "stategraph",
                model = self.model,
                "a tool's result is left out of the request, because no call before it waits for it"
            );
        }
        let has_imported_fields =
            |message: &Message| message.role() != Role::Assistant && message.has_kept_fields();
        if messages.iter().any(has_imported_fields) {
            self.warn(
                "the fields of imported parts that a message has no place for, such as `detail` or \
                 `cache_control`, are left out; give such a part as a vendor's block",
            );
        }
        repair_transcript(messages)
    }

    /// For an API that has no field for a speaker's name.
    pub fn warn_of_names(&self) {
        let has_speaker =
            |message: &Message| message.role() != Role::Tool && message.name().is_some();
        if self.request.messages().iter().any(has_speaker) {
            self.warn(
                "the names on messages are left out, because this API has no place for them; put a \
                 name into the text if the model must know it",
            );
        }
    }

    /// What the user has set a top-level `field` of the body to, or else null.
    pub fn extra_field(&self, field: &str) -> &Value {
        let mut bodies = self.extra_bodies.iter();
        bodies
            .find_map(|body| body.0.get(field))
            .unwrap_or(&Value::Null)
    }

    /// Whether the request must say which tools may be called.
    pub fn has_tool_choice(&self) -> bool {
        !self.request.tools().is_empty()
            || (self.extra_field("tools").is_array()
                && *self.request.tool_choice() != ToolChoice::Auto)
    }

    /// Whether the last message is a reply that its model finished. Taken as the start of the next
    /// reply, it would leave nothing to add.
    pub fn ends_with_finished_reply(&self) -> bool {
        self.last_finish_reason() == Some(FinishReason::Stop)
    }

    pub fn last_finish_reason(&self) -> Option<FinishReason> {
        let mut messages = self.request.messages().iter();
        let last = messages.rfind(|message| message.role() != Role::System)?;
        last.finish_reason()
    }
}

/// The content of `file`, if it is text that came with the message.
pub(crate) fn text_of(file: &File) -> Option<String> {
    let FileSource::Base64 { data, .. } = file.source() else {
        return None;
    };
    if !file.is_text() {
        return None;
    }
    let bytes = BASE64_STANDARD.decode(data).ok()?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    (!is_malformed).then(|| text.into_owned())
}
