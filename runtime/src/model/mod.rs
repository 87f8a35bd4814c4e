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
//!
//! # What all the clients do
//!
//! - Each request goes through [`repair_transcript`]. The stored messages are never changed.
//! - What a request cannot carry is left out with a `tracing` warning. A client warns once about a
//!   setting or about the speakers' names, and in each request about content. In place of a file or
//!   a block, the model gets a note that it is missing. Another provider's reasoning and hosted
//!   tool calls are left out without a warning.
//! - If a server refuses the reasoning that is stored in the messages, the request is sent once
//!   more without it. So a changed key, host or prompt does not end a thread.
//! - Some rules depend on the model, which a client tells from the model's name. Under a name of
//!   your own, such as an Azure deployment's, settings are sent as they are, and the provider's
//!   error names the setting that it refuses.
//! - If a conversation ends with the assistant's message, the client adds a short user message for
//!   Claude 4.6 and later and for Gemini. If that last message is a finished reply, the client does
//!   so for every model except OpenAI's.
//! - A reply's citations are kept in its metadata under `stategraph.citations`, and are not sent
//!   back.
//!
//! # Secrets and connections
//!
//! Keys, tokens, header values, and a base URL's password and query stay out of `Debug`. If a
//! server quotes one of them in an error, and it has four or more bytes, the client blanks it so
//! that it cannot reach a checkpoint.
//!
//! Redirects are not followed. `HTTPS_PROXY` and the related variables are honoured, except for
//! loopback addresses. TLS uses rustls with the system's root certificates.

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
/// An implementation that calls a provider should do the following:
///
/// - Send [`repair_transcript`] of the request's messages.
/// - To stream, pass each piece to [`emit_message`](crate::stream::emit_message), and give the
///   finished message the id that the pieces had.
/// - Set the message's `with_usage`, `with_model` and `with_finish_reason`. Agents and typed calls
///   count that usage.
/// - Wrap the work in [`trace_chat`], so that the usage is also counted when a node calls the model
///   directly.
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
    /// Writes the next message. Inside a streamed run, its text, reasoning and tool arguments reach
    /// the stream as they arrive, under the id of the finished message.
    ///
    /// The usage counts towards the call of the graph, unless the request is dropped before it
    /// ends. A request from a task that a node has spawned is not counted either, unless that task
    /// runs a graph with `invoke_within`.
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
