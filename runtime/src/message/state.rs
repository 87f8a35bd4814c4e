//! The states that hold a conversation.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{IntoMessageOps, Message};
use crate::GraphState;

/// A state that holds a conversation. The derive implements it for a state with one `add_messages`
/// field, or with several of which one is called `messages`. Do not implement it yourself: agents
/// rely on that reducer.
#[diagnostic::on_unimplemented(
    message = "the state `{Self}` holds no conversation",
    note = "give it the field `#[reducer(add_messages)] messages: Vec<Message>`",
    note = "if it has that field, check that it is `Clone + Default + Send + Sync`"
)]
pub trait HasMessages: GraphState {
    /// The conversation.
    fn messages(&self) -> &[Message];

    /// The text of the last message, which after an agent's run is its answer. It is empty if there
    /// is none.
    fn last_text(&self) -> Cow<'_, str> {
        self.messages()
            .last()
            .map(Message::answer)
            .unwrap_or_default()
    }

    /// An update that writes to the conversation and nothing else.
    fn update_messages(messages: impl IntoMessageOps) -> Self::Update;
}

/// A state that is a conversation and nothing else.
#[derive(GraphState, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MessagesState {
    /// The conversation.
    #[reducer(add_messages)]
    pub messages: Vec<Message>,
}
