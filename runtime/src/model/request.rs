//! What a model is asked.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::{
    extra::ExtraBody,
    spec::{ResponseSchema, ToolChoice, ToolSpec},
};
use crate::message::Message;

/// One call to a model. It borrows or owns its messages and tools, as they are given.
///
/// ```
/// use stategraph::prelude::*;
///
/// let request = ModelRequest::new(Message::user("Hi"))
///     .with_system_prompt("Be brief.")
///     .with_max_tokens(100);
/// assert_eq!(request.messages().len(), 1);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct ModelRequest<'a> {
    system_prompt: Option<Cow<'a, str>>,
    messages: Cow<'a, [Message]>,
    tools: Cow<'a, [ToolSpec]>,
    tool_choice: ToolChoice,
    response_schema: Option<ResponseSchema>,
    max_tokens: Option<u32>,
    temperature: Option<f64>,
    pub(super) extra_body: ExtraBody,
}

impl<'a> ModelRequest<'a> {
    /// Asks for the message that follows `messages`.
    pub fn new(messages: impl IntoMessages<'a>) -> Self {
        Self {
            system_prompt: None,
            messages: messages.into_messages(),
            tools: Cow::Borrowed(&[]),
            tool_choice: ToolChoice::Auto,
            response_schema: None,
            max_tokens: None,
            temperature: None,
            extra_body: ExtraBody::default(),
        }
    }

    /// Sets the instructions that go ahead of the messages.
    #[must_use]
    pub fn with_system_prompt(mut self, prompt: impl Into<Cow<'a, str>>) -> Self {
        self.system_prompt = Some(prompt.into());
        self
    }

    /// Replaces the messages.
    #[must_use]
    pub fn with_messages(mut self, messages: impl IntoMessages<'a>) -> Self {
        self.messages = messages.into_messages();
        self
    }

    /// Sets the tools that the model may call.
    #[must_use]
    pub fn with_tools(mut self, tools: impl Into<Cow<'a, [ToolSpec]>>) -> Self {
        self.tools = tools.into();
        self
    }

    /// Sets whether the model must call a tool.
    #[must_use]
    pub fn with_tool_choice(mut self, choice: ToolChoice) -> Self {
        self.tool_choice = choice;
        self
    }

    /// Asks for the text to be JSON that fits a schema.
    /// [`ModelReply::parse`](super::ModelReply::parse) reads it.
    #[must_use]
    pub fn with_response_schema(mut self, schema: ResponseSchema) -> Self {
        self.response_schema = Some(schema);
        self
    }

    /// Limits the reply, in place of the model's own setting.
    #[must_use]
    pub fn with_max_tokens(mut self, tokens: u32) -> Self {
        self.max_tokens = Some(tokens);
        self
    }

    /// Sets the temperature, in place of the model's own setting.
    #[must_use]
    pub fn with_temperature(mut self, temperature: f64) -> Self {
        self.temperature = Some(temperature);
        self
    }

    /// Sets a top-level field of this request's body, over those of the client's `extra_body`. An
    /// object merges with the client's, null removes the field, and a list of `tools` is added.
    #[must_use]
    pub fn with_extra_body(mut self, field: impl Into<String>, value: impl Into<Value>) -> Self {
        self.extra_body.insert(field.into(), value.into());
        self
    }

    /// The same request, borrowing from this one: for sending it more than once without copying the
    /// messages.
    pub fn borrowed(&self) -> ModelRequest<'_> {
        ModelRequest {
            system_prompt: self.system_prompt().map(Cow::Borrowed),
            messages: Cow::Borrowed(&self.messages),
            tools: Cow::Borrowed(&self.tools),
            tool_choice: self.tool_choice.clone(),
            response_schema: self.response_schema.clone(),
            extra_body: self.extra_body.clone(),
            ..*self
        }
    }

    /// The same request, with copies of what it borrowed.
    pub fn into_owned(self) -> ModelRequest<'static> {
        ModelRequest {
            system_prompt: self.system_prompt.map(|prompt| prompt.into_owned().into()),
            messages: self.messages.into_owned().into(),
            tools: self.tools.into_owned().into(),
            tool_choice: self.tool_choice,
            response_schema: self.response_schema,
            max_tokens: self.max_tokens,
            temperature: self.temperature,
            extra_body: self.extra_body,
        }
    }

    /// Fills in what the request leaves to the model's own settings.
    #[cfg(any(feature = "anthropic", feature = "openai"))]
    pub(super) fn set_defaults(&mut self, max_tokens: Option<u32>, temperature: Option<f64>) {
        self.max_tokens = self.max_tokens.or(max_tokens);
        self.temperature = self.temperature.or(temperature);
    }

    /// The instructions that go ahead of the messages.
    pub fn system_prompt(&self) -> Option<&str> {
        self.system_prompt.as_deref()
    }

    /// The conversation so far.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The tools that the model may call.
    pub fn tools(&self) -> &[ToolSpec] {
        &self.tools
    }

    /// Whether the model must call a tool.
    pub fn tool_choice(&self) -> &ToolChoice {
        &self.tool_choice
    }

    /// The schema that the text must fit.
    pub fn response_schema(&self) -> Option<&ResponseSchema> {
        self.response_schema.as_ref()
    }

    /// The limit on the reply.
    pub fn max_tokens(&self) -> Option<u32> {
        self.max_tokens
    }

    /// The temperature.
    pub fn temperature(&self) -> Option<f64> {
        self.temperature
    }

    /// What [`with_extra_body`](Self::with_extra_body) has set.
    pub fn extra_body(&self) -> &Map<String, Value> {
        &self.extra_body.0
    }
}

/// The messages of a [`ModelRequest`]: one [`Message`], or a list of them that is borrowed or
/// owned.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the messages of a request",
    label = "expected a `Message`, or a `Vec`, an array or a slice of them",
    note = "make a message with `Message::user(text)`"
)]
pub trait IntoMessages<'a> {
    #[doc(hidden)]
    fn into_messages(self) -> Cow<'a, [Message]>;
}

macro_rules! into_messages {
    ($($ty:ty $(where $length:ident)? => $convert:expr;)*) => {$(
        impl<'a $(, const $length: usize)?> IntoMessages<'a> for $ty {
            fn into_messages(self) -> Cow<'a, [Message]> {
                $convert(self)
            }
        }
    )*};
}

into_messages! {
    Message => |message| Cow::Owned(vec![message]);
    [Message; N] where N => |list| Cow::Owned(Vec::from(list));
    Vec<Message> => Cow::Owned;
    &'a [Message; N] where N => Cow::from;
    &'a Vec<Message> => Cow::from;
    &'a [Message] => Cow::Borrowed;
}
