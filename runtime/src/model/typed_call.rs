//! A typed call that asks again after an invalid reply, and keeps what every attempt cost.

use std::{error::Error, fmt};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{
    ChatModel, ModelError, ModelErrorKind, ModelReply, ModelRequest, counted::counted_chat,
    fault::ReplyFault, typed::ObjectSchema,
};
use crate::{
    engine::event::usage::with_recorded,
    message::{Message, Usage},
};

/// Like [`chat_as`](super::ChatModelExt::chat_as), but a model whose answer is invalid or cut off is
/// told so and asked again. Needs the feature `agent`.
///
/// ```
/// use stategraph::{model::TypedCall, prelude::*};
///
/// # #[tokio::main] async fn main() -> Result<(), stategraph::model::ModelError> {
/// let model = ScriptedModel::new().reply("Seven.").reply(r#"{"value": 7}"#);
/// let request = ModelRequest::new(Message::user("How many days has a week?"));
/// let days = TypedCall::new(request).send::<u8>(&model).await?;
/// assert_eq!(days.value, 7);
/// println!("{} tokens", days.usage.total_tokens());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use = "call `send` to ask the model"]
pub struct TypedCall<'a> {
    request: ModelRequest<'a>,
    attempts: u32,
}

impl<'a> TypedCall<'a> {
    /// A call that makes up to three attempts.
    pub fn new(request: ModelRequest<'a>) -> Self {
        Self {
            request,
            attempts: 3,
        }
    }

    /// Makes up to `attempts` attempts. The first is included, and is always made.
    pub fn attempts(mut self, attempts: u32) -> Self {
        self.attempts = attempts;
        self
    }

    /// Asks `model` for a `T`.
    ///
    /// # Errors
    /// If the last attempt gives no `T` either. A refusal ends the call at once, and so does any
    /// error of the model's but a retryable [`ModelErrorKind::InvalidReply`].
    pub async fn send<T: DeserializeOwned + JsonSchema>(
        self,
        model: &(impl ChatModel + ?Sized),
    ) -> Result<TypedReply<T>, TypedCallError> {
        let shape = ObjectSchema::<T>::new();
        let mut request = self.request.with_response_schema(shape.response_schema());
        let mut usage = Usage::default();
        let mut last_reply = None;
        let mut attempt = 0;
        let error = loop {
            attempt += 1;
            let is_last = attempt >= self.attempts;
            // A reply that the client discards has its cost too.
            let (reply, costs) = with_recorded(counted_chat(model, request.borrowed())).await;
            usage += costs.into_iter().sum();
            let reply = match reply {
                Ok(reply) => reply,
                Err(error) if !is_last && is_discarded_reply(&error) => continue,
                Err(error) => break error,
            };
            let fault = match shape.answer_in(reply.message()) {
                Ok(value) => {
                    return Ok(TypedReply {
                        value,
                        reply,
                        usage,
                    });
                }
                Err(fault) => fault,
            };
            let reply = last_reply.insert(Box::new(reply));
            if is_last || matches!(fault, ReplyFault::Refused(_)) {
                break fault.into();
            }
            let mut messages = request.messages().to_vec();
            messages.extend(correction(reply.message(), &fault));
            request = request.with_messages(messages);
        };
        Err(TypedCallError {
            error,
            last_reply,
            usage,
        })
    }
}

fn is_discarded_reply(error: &ModelError) -> bool {
    error.kind() == ModelErrorKind::InvalidReply && error.is_retryable()
}

/// What the next attempt adds to the conversation.
fn correction(reply: &Message, fault: &ReplyFault) -> Vec<Message> {
    let advice = Message::user(fault.advice());
    match fault {
        ReplyFault::Paused => vec![reply.clone()],
        ReplyFault::Failed(_) => Vec::new(),
        // Providers refuse an empty message.
        _ if reply.text().trim().is_empty() => vec![advice],
        _ => vec![reply.clone(), advice],
    }
}

/// What a [`TypedCall`] got.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TypedReply<T> {
    /// The answer.
    pub value: T,
    /// The reply that it was read from.
    pub reply: ModelReply,
    /// What all the attempts cost together.
    pub usage: Usage,
}

/// A [`TypedCall`] got no answer. It converts into its [`ModelError`].
#[derive(Clone, Debug)]
pub struct TypedCallError {
    error: ModelError,
    last_reply: Option<Box<ModelReply>>,
    usage: Usage,
}

impl TypedCallError {
    /// Why the last attempt failed.
    pub fn error(&self) -> &ModelError {
        &self.error
    }

    /// The latest reply, if any attempt got one.
    pub fn last_reply(&self) -> Option<&ModelReply> {
        self.last_reply.as_deref()
    }

    /// What all the attempts cost together.
    pub fn usage(&self) -> Usage {
        self.usage
    }
}

impl fmt::Display for TypedCallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the typed call got no answer: {}", self.error)
    }
}

impl Error for TypedCallError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.error)
    }
}

impl From<TypedCallError> for ModelError {
    fn from(failure: TypedCallError) -> Self {
        failure.error
    }
}
