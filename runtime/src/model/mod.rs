//! Chat models: the [`ChatModel`] trait, a [`ScriptedModel`] for tests, and the clients of the features `openai`
//! and `anthropic`.
//!
//! ```
//! use stategraph::{model::ScriptedModel, prelude::*};
//!
//! # #[tokio::main] async fn main() -> Result<(), stategraph::model::ModelError> {
//! let model = ScriptedModel::new().reply("Paris.");
//! let messages = [Message::user("What is the capital of France?")];
//! let reply = model.chat(ModelRequest::new(&messages).with_system("Be brief.")).await?;
//! assert_eq!(reply.message().text(), "Paris.");
//! # Ok(()) }
//! ```

#[cfg(feature = "anthropic")]
mod anthropic;
#[cfg(any(feature = "anthropic", feature = "openai"))]
mod client;
mod error;
#[cfg(feature = "openai")]
mod openai;
mod reply;
mod request;
mod scripted;
mod span;
mod transcript;

use std::sync::Arc;

use async_trait::async_trait;

#[cfg(feature = "anthropic")]
pub use self::anthropic::{Anthropic, AnthropicBuilder, Thinking};
#[cfg(feature = "openai")]
pub use self::openai::{MaxTokensField, OpenAi, OpenAiBuilder, OpenAiEmbeddings, OpenAiEmbeddingsBuilder};
pub use self::{
    error::{ModelError, ModelErrorKind},
    reply::{FinishReason, ModelReply},
    request::{ModelRequest, OutputSchema, ToolChoice, ToolSpec},
    scripted::ScriptedModel,
    span::trace_chat,
    transcript::repair_transcript,
};

/// A model that continues a conversation. Implement it under `#[stategraph::async_trait]`.
///
/// To stream, an implementation passes each piece to [`emit_message`](crate::stream::emit_message), and gives the
/// finished message the id that the pieces had.
#[async_trait]
pub trait ChatModel: Send + Sync {
    /// Writes the next message. Inside a streamed run, its pieces reach the stream as they arrive.
    ///
    /// # Errors
    /// If there is no whole reply. Reaching the token limit is no error: see [`ModelReply::finish_reason`].
    async fn chat(&self, request: ModelRequest<'_>) -> Result<ModelReply, ModelError>;

    /// How many tokens of input the model takes, if that is known.
    fn input_window(&self) -> Option<u64> {
        None
    }
}

macro_rules! forward_chat_model {
    ($($pointer:ty),*) => {$(
        #[async_trait]
        impl<M: ChatModel + ?Sized> ChatModel for $pointer {
            async fn chat(&self, request: ModelRequest<'_>) -> Result<ModelReply, ModelError> {
                (**self).chat(request).await
            }

            fn input_window(&self) -> Option<u64> {
                (**self).input_window()
            }
        }
    )*};
}

forward_chat_model!(Arc<M>, Box<M>);
