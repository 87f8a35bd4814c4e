//! What a tool hands back.

use std::{borrow::Cow, fmt};

use serde::Serialize;

use crate::{
    agent::transcript::{ENDS_RUN, INVALID_CALL},
    error::NodeError,
    message::{Block, HasMessages, Message, ToolCall},
};

/// A tool's result for the model, and perhaps an update of the state `S`.
///
/// ```
/// use stategraph::prelude::*;
///
/// #[derive(GraphState, Clone, Default)]
/// struct Chat {
///     #[reducer(add_messages)]
///     messages: Vec<Message>,
///     name: String,
/// }
///
/// /// Remembers the user's name.
/// #[tool]
/// fn set_name(name: &str) -> ToolOutput<Chat> {
///     ToolOutput::text("Noted.").with_update(Chat::update().name(name))
/// }
///
/// assert_eq!(set_name("Ada").update().name.as_deref(), Some("Ada"));
/// ```
#[derive(Clone)]
#[must_use]
pub struct ToolOutput<S: HasMessages> {
    blocks: Vec<Block>,
    is_error: bool,
    marks: Vec<&'static str>,
    update: S::Update,
}

impl<S: HasMessages> ToolOutput<S> {
    /// A result in words.
    pub fn text(text: impl Into<String>) -> Self {
        Self::blocks([Block::Text(text.into())])
    }

    /// A result of text and images.
    pub fn blocks(blocks: impl IntoIterator<Item = Block>) -> Self {
        Self { blocks: blocks.into_iter().collect(), is_error: false, marks: Vec::new(), update: S::update() }
    }

    /// `value` as JSON, or as it is if it is a string.
    ///
    /// # Errors
    /// If JSON cannot hold it.
    pub fn json(value: &(impl Serialize + ?Sized)) -> Result<Self, NodeError> {
        let json = serde_json::to_string(value).map_err(|error| format!("the result is not JSON: {error}"))?;
        Ok(Self::text(if json.starts_with('"') { serde_json::from_str(&json)? } else { json }))
    }

    /// A failure, in words that help the model to go on.
    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::text(text) }
    }

    /// Adds writes to the state. The updates of one round apply in the order of the calls.
    pub fn with_update(mut self, update: S::Update) -> Self {
        self.update = S::combine(self.update, update);
        self
    }

    /// Has an agent stop after this round, with no further call to the model.
    pub fn ends_run(mut self) -> Self {
        self.marks.push(ENDS_RUN);
        self
    }

    pub(in crate::agent) fn of_invalid_call(mut self) -> Self {
        self.marks.push(INVALID_CALL);
        self
    }

    /// The text of the result.
    pub fn to_text(&self) -> Cow<'_, str> {
        let mut texts = self.blocks.iter().filter_map(|block| match block {
            Block::Text(text) => Some(text.as_str()),
            _ => None,
        });
        let first = Cow::Borrowed(texts.next().unwrap_or_default());
        texts.fold(first, |joined, text| joined + text)
    }

    /// The content, for middleware to change.
    pub fn blocks_mut(&mut self) -> &mut Vec<Block> {
        &mut self.blocks
    }

    /// Whether it reports a failure.
    pub fn is_error(&self) -> bool {
        self.is_error
    }

    /// The writes to the state.
    pub fn update(&self) -> &S::Update {
        &self.update
    }

    /// The message that answers `call`, and then the writes.
    pub(in crate::agent) fn answering(self, call: &ToolCall) -> S::Update {
        let result = if self.is_error { Message::tool_error(call.id(), "") } else { Message::tool(call.id(), "") };
        let result = result.with_name(call.name()).with_blocks(self.blocks);
        let result = self.marks.into_iter().fold(result, |result, mark| result.with_metadata(mark, true));
        S::combine(S::update_messages(result), self.update)
    }
}

impl<S: HasMessages> fmt::Debug for ToolOutput<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut output = f.debug_struct("ToolOutput");
        output.field("blocks", &self.blocks).field("is_error", &self.is_error).finish_non_exhaustive()
    }
}
