//! What a model's message records of the reply that it was.
//!
//! All of it is kept in the metadata, which every release stores and reads back as it is.

use std::borrow::Cow;

use serde_json::Value;

use super::{Block, Message};

// These keys are stored.
const FINISH_REASON: &str = "stategraph.finish_reason";
const MODEL: &str = "stategraph.model";
const RESPONSE_ID: &str = "stategraph.response_id";
/// A list with the phase of each text block, or null for one that has none.
const PHASES: &str = "stategraph.phases";

/// Why the model stopped. To decide whether to run tools, look at the message's calls and not at
/// this.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FinishReason {
    /// It had finished, or wrote a stop sequence.
    Stop,
    /// It waits for the results of tools.
    ToolCalls,
    /// It reached the token limit or the end of its window.
    Length,
    /// It declined, or a content filter stopped it.
    Refusal,
    /// Another reason, in the provider's words.
    Other(String),
}

impl FinishReason {
    /// Its stored name: `stop`, `tool_calls`, `length`, `refusal`, or the provider's words.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Stop => "stop",
            Self::ToolCalls => "tool_calls",
            Self::Length => "length",
            Self::Refusal => "refusal",
            Self::Other(reason) => reason,
        }
    }

    /// The reason that we or any provider call `name`.
    pub(crate) fn named(name: &str) -> Self {
        match name.to_ascii_lowercase().as_str() {
            "stop" | "end_turn" | "stop_sequence" | "eos" | "eos_token" => Self::Stop,
            "tool_calls" | "function_call" | "tool_use" => Self::ToolCalls,
            "length"
            | "model_length"
            | "max_tokens"
            | "max_output_tokens"
            | "model_context_window_exceeded" => Self::Length,
            "refusal"
            | "content_filter"
            | "content_filtered"
            | "guardrail_intervened"
            | "safety"
            | "recitation"
            | "prohibited_content"
            | "sensitive" => Self::Refusal,
            _ => Self::Other(name.to_owned()),
        }
    }

    /// Whether the provider paused a long turn, and goes on when it gets the reply back.
    pub(crate) fn is_pause(&self) -> bool {
        self.as_str() == "pause_turn"
    }

    /// Whether the provider says that the reply went wrong, so that no part of it may be used.
    pub(crate) fn is_failure(&self) -> bool {
        const FAILURES: [&str; 4] = [
            "schema_enforcement_failed",
            "malformed_function_call",
            "unexpected_tool_call",
            "insufficient_system_resource",
        ];
        // Gemini's compatible endpoint puts words of its own before the reason.
        let reason = self.as_str().to_ascii_lowercase();
        FAILURES.iter().any(|failure| reason.contains(failure))
    }
}

impl Message {
    /// Why the model stopped, if it said. Check it before you take the text for a whole answer.
    ///
    /// ```
    /// use stategraph::{message::Message, model::FinishReason};
    ///
    /// let reply = Message::assistant("The safe dose is 1").with_finish_reason(FinishReason::Length);
    /// assert_eq!(reply.finish_reason(), Some(FinishReason::Length));
    /// ```
    pub fn finish_reason(&self) -> Option<FinishReason> {
        self.text_under(FINISH_REASON).map(FinishReason::named)
    }

    /// The model that wrote it, as the provider names it.
    pub fn model(&self) -> Option<&str> {
        self.text_under(MODEL)
    }

    /// The provider's id of the reply, which its logs and its support know.
    pub fn response_id(&self) -> Option<&str> {
        self.text_under(RESPONSE_ID)
    }

    /// Records why the model stopped.
    #[must_use]
    pub fn with_finish_reason(self, reason: FinishReason) -> Self {
        self.with_metadata(FINISH_REASON, reason.as_str())
    }

    /// Records the model that wrote it.
    #[must_use]
    pub fn with_model(self, model: impl Into<String>) -> Self {
        self.with_metadata(MODEL, model.into())
    }

    /// Records the provider's id of the reply.
    #[must_use]
    pub fn with_response_id(self, id: impl Into<String>) -> Self {
        self.with_metadata(RESPONSE_ID, id.into())
    }

    /// The [`text`](Self::text) without the remarks that the model marked as commentary on its
    /// work. If it wrote nothing else, they stay.
    pub fn answer(&self) -> Cow<'_, str> {
        if !self.metadata.contains_key(PHASES) {
            return self.text();
        }
        let answer: String = self
            .texts_with_phases()
            .filter(|(_, phase)| *phase != Some("commentary"))
            .map(|(text, _)| text)
            .collect();
        if answer.is_empty() {
            return self.text();
        }
        answer.into()
    }

    /// Each text block with its phase, which is `commentary` or `final_answer` in OpenAI's replies.
    pub(crate) fn texts_with_phases(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let phases = self.metadata.get(PHASES).unwrap_or(&Value::Null);
        let texts = self.content.iter().filter_map(|block| match block {
            Block::Text(text) => Some(text.as_str()),
            _ => None,
        });
        texts
            .enumerate()
            .map(move |(place, text)| (text, phases[place].as_str()))
    }

    /// Records the phase of each text block, if any has one.
    #[cfg(any(feature = "anthropic", feature = "openai"))]
    pub(crate) fn with_phases(self, phases: Vec<Option<String>>) -> Self {
        if phases.iter().all(Option::is_none) {
            return self;
        }
        self.with_metadata(PHASES, phases)
    }

    fn text_under(&self, key: &str) -> Option<&str> {
        self.metadata.get(key)?.as_str()
    }
}
