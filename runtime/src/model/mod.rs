//! Chat models: the [`ChatModel`] trait, a [`ScriptedModel`] for tests, and the clients of the
//! features `openai` and `anthropic`, which `from_name` chooses among.
//!
//! ```
//! use stategraph::prelude::*;
//!
//! # #[tokio::main] async fn main() -> Result<(), stategraph::model::ModelError> {
//! let model = ScriptedModel::new().reply("Paris.");
//! let question = Message::user("What is the capital of France?");
//! let reply = model.chat(ModelRequest::new(question).with_system_prompt("Be brief.")).await?;
//! assert_eq!(reply.text(), "Paris.");
//! # Ok(()) }
//! ```

#[cfg(feature = "anthropic")]
mod anthropic;
#[cfg(any(feature = "anthropic", feature = "openai"))]
mod client;
pub(crate) mod counted;
mod error;
mod extra;
pub(crate) mod fault;
#[cfg(feature = "agent")]
pub(crate) mod lenient;
#[cfg(any(feature = "anthropic", feature = "openai"))]
mod named;
#[cfg(feature = "openai")]
mod openai;
mod order;
mod reply;
mod request;
mod scripted;
mod span;
mod spec;
mod transcript;
#[cfg(feature = "agent")]
pub(crate) mod typed;
#[cfg(feature = "agent")]
mod typed_call;

use std::sync::Arc;

use async_trait::async_trait;

#[cfg(feature = "anthropic")]
pub use self::anthropic::{Anthropic, AnthropicBuilder, Thinking};
#[cfg(feature = "openai")]
pub use self::openai::{
    MaxTokensField, OpenAi, OpenAiBuilder, OpenAiEmbeddings, OpenAiEmbeddingsBuilder,
    OpenAiResponses, OpenAiResponsesBuilder,
};
#[cfg(feature = "agent")]
pub use self::typed::ChatModelExt;
#[cfg(feature = "agent")]
pub use self::typed_call::{TypedCall, TypedCallError, TypedReply};
#[cfg(any(feature = "anthropic", feature = "openai"))]
pub use self::{client::settings::Effort, named::from_name};
pub use self::{
    error::{ModelError, ModelErrorKind},
    reply::ModelReply,
    request::{IntoMessages, ModelRequest},
    scripted::ScriptedModel,
    span::trace_chat,
    spec::{ResponseSchema, ToolChoice, ToolSpec},
    transcript::repair_transcript,
};
pub use crate::{engine::event::UsageByModel, message::reply::FinishReason};

/// A model that continues a conversation. Implement it under
/// [`#[async_trait]`](macro@crate::async_trait).
///
/// To stream, an implementation passes each piece to [`emit_message`](crate::stream::emit_message),
/// and gives the finished message the id that the pieces had.
///
/// ```
/// use stategraph::{async_trait, model::{ModelError, ModelReply}, prelude::*};
///
/// struct Parrot;
///
/// #[async_trait]
/// impl ChatModel for Parrot {
///     async fn chat(&self, request: ModelRequest<'_>) -> Result<ModelReply, ModelError> {
///         Ok(request.messages().last().map(Message::text).unwrap_or_default().into_owned().into())
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), ModelError> {
/// assert_eq!(Parrot.chat(ModelRequest::new(Message::user("Hi"))).await?.text(), "Hi");
/// # Ok(()) }
/// ```
#[async_trait]
pub trait ChatModel: Send + Sync {
    /// Writes the next message. Inside a streamed run, its pieces reach the stream as they arrive.
    ///
    /// # Errors
    /// If there is no whole reply. Reaching the token limit is no error: see
    /// [`ModelReply::finish_reason`].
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
