//! Why JSON is no message.

use std::fmt;

/// Why [`Message::from_json`](crate::message::Message::from_json) refused its input.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JsonError {
    /// It has neither a `role` nor a `type`.
    NoRole,
    /// Its `role` or `type` is none that a message can have, such as `function` or `remove`.
    UnknownRole(String),
    /// It is no object, or one of its fields has the wrong shape.
    #[non_exhaustive]
    Malformed {
        /// The field, unless the fault is in the whole.
        field: Option<&'static str>,
        /// What is wrong with it.
        reason: String,
    },
}

impl JsonError {
    pub(super) fn in_field(field: &'static str, reason: impl ToString) -> Self {
        Self::Malformed {
            field: Some(field),
            reason: reason.to_string(),
        }
    }
}

impl fmt::Display for JsonError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const ADVICE: &str = "set `role` to `system`, `user`, `assistant` or `tool`";
        match self {
            Self::NoRole => write!(f, "the message has no `role` and no `type`; {ADVICE}"),
            Self::UnknownRole(role) if role == "remove" => {
                f.write_str("`remove` is no message; write `MessageOp::remove(id)` in its place")
            }
            Self::UnknownRole(role) => write!(f, "no message has the role `{role}`; {ADVICE}"),
            Self::Malformed { field, reason } => match field {
                Some(field) => write!(f, "the message's `{field}` is malformed: {reason}"),
                None => write!(f, "the message is malformed: {reason}"),
            },
        }
    }
}

impl std::error::Error for JsonError {}
