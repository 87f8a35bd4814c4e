//! What a model answers.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{ModelError, fault::ReplyFault};
use crate::message::{FinishReason, IntoMessageOps, Message, MessageOp, Role, ToolCall, Usage};

/// A model's message, and why it ends where it does. The setter of an `add_messages` field takes it
/// as it is.
///
/// Text, JSON, a [`Message`] and a [`ToolCall`] convert into one.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelReply {
    message: Message,
    finish_reason: FinishReason,
}

impl ModelReply {
    /// A reply that the model finished, unless `message` records another reason.
    pub fn new(message: Message) -> Self {
        let finish_reason = match message.finish_reason() {
            Some(reason) => reason,
            None if message.tool_calls().next().is_some() => FinishReason::ToolCalls,
            None => FinishReason::Stop,
        };
        Self {
            message,
            finish_reason,
        }
    }

    /// Sets why the model stopped, and records that in the message.
    #[must_use]
    pub fn with_finish_reason(self, reason: FinishReason) -> Self {
        Self {
            message: self.message.with_finish_reason(reason.clone()),
            finish_reason: reason,
        }
    }

    /// The message.
    pub fn message(&self) -> &Message {
        &self.message
    }

    /// The message's text.
    pub fn text(&self) -> Cow<'_, str> {
        self.message.text()
    }

    /// The message, owned.
    pub fn into_message(self) -> Message {
        self.message
    }

    /// Why the model stopped.
    pub fn finish_reason(&self) -> &FinishReason {
        &self.finish_reason
    }

    /// What the reply cost, if the model said.
    pub fn usage(&self) -> Option<&Usage> {
        self.message.usage()
    }

    /// Reads the answer to a request that had a [`ResponseSchema`](super::ResponseSchema).
    ///
    /// # Errors
    /// [`InvalidReply`](super::ModelErrorKind::InvalidReply), if the model refused, was cut off, or wrote something that
    /// is no `T`.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ModelError> {
        if let Some(fault) = ReplyFault::of_ending(&self.message) {
            return Err(fault.into());
        }
        let parsed = serde_json::from_str(&self.message.answer());
        Ok(parsed.map_err(ReplyFault::Schema)?)
    }
}

#[diagnostic::do_not_recommend]
impl IntoMessageOps for ModelReply {
    fn into_ops(self) -> impl Iterator<Item = MessageOp> {
        self.message.into_ops()
    }
}

/// The JSON is the reply's text.
impl From<Value> for ModelReply {
    fn from(json: Value) -> Self {
        json.to_string().into()
    }
}

impl From<Message> for ModelReply {
    fn from(message: Message) -> Self {
        Self::new(message)
    }
}

impl From<ToolCall> for ModelReply {
    fn from(call: ToolCall) -> Self {
        Self::new(Message::new(Role::Assistant).with_block(call))
    }
}

impl From<String> for ModelReply {
    fn from(text: String) -> Self {
        Self::new(Message::assistant(text))
    }
}

impl From<&str> for ModelReply {
    fn from(text: &str) -> Self {
        Self::new(Message::assistant(text))
    }
}
