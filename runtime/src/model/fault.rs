//! Why a reply is not the typed response that was asked for.

use std::fmt;

use super::{ModelError, ModelErrorKind};
use crate::message::{FinishReason, Message};

/// What is wrong with a reply. It displays for the developer, and has advice for the model.
#[derive(Debug)]
pub(crate) enum ReplyFault {
    CutOff,
    /// The model's own words, if it gave any.
    Refused(String),
    /// The provider paused the turn, and goes on if it gets the reply back.
    Paused,
    /// The provider says that the reply went wrong.
    Failed(FinishReason),
    Schema(serde_json::Error),
}

impl ReplyFault {
    /// What the way in which `reply` ended says against it, whatever its content.
    pub(crate) fn of_ending(reply: &Message) -> Option<Self> {
        match reply.finish_reason()? {
            FinishReason::Length => Some(Self::CutOff),
            FinishReason::Refusal => Some(Self::Refused(reply.answer().into_owned())),
            reason if reason.is_pause() => Some(Self::Paused),
            reason if reason.is_failure() => Some(Self::Failed(reason)),
            _ => None,
        }
    }

    /// What to tell the model, so that its next reply is better.
    #[cfg(feature = "agent")]
    pub(crate) fn advice(&self) -> String {
        match self {
            Self::CutOff => {
                "Your answer was cut off at the token limit. Give it again, more briefly.".into()
            }
            Self::Schema(error) => format!(
                "Your answer does not fit the schema: {error}. Give it again, as JSON only."
            ),
            Self::Refused(_) | Self::Paused | Self::Failed(_) => {
                "That was no whole answer. Give one in the form that was asked for, if you can."
                    .into()
            }
        }
    }
}

impl fmt::Display for ReplyFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CutOff => f.write_str("the model's answer was cut off; raise `max_tokens`"),
            Self::Refused(words) => write!(f, "the model refused to answer: {words}"),
            Self::Paused => f.write_str(
                "the provider paused the turn before its answer; send the reply back to go on",
            ),
            Self::Failed(reason) => write!(
                f,
                "the model's reply ended with `{}` and was discarded; try again",
                reason.as_str()
            ),
            Self::Schema(error) => write!(f, "the model's answer does not fit the schema: {error}"),
        }
    }
}

impl From<ReplyFault> for ModelError {
    fn from(fault: ReplyFault) -> Self {
        let is_retryable = matches!(fault, ReplyFault::Failed(_));
        Self::new(ModelErrorKind::InvalidReply, fault.to_string()).with_retryable(is_retryable)
    }
}
