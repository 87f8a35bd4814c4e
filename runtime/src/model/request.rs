//! What a model is asked.

use std::borrow::Cow;

use serde_json::Value;

use crate::message::Message;

/// One call to a model. It borrows its messages and tools, or owns them if given a `Vec`.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelRequest<'a> {
    system: Option<Cow<'a, str>>,
    messages: Cow<'a, [Message]>,
    tools: Cow<'a, [ToolSpec]>,
    tool_choice: ToolChoice,
    output_schema: Option<OutputSchema>,
    max_tokens: Option<u32>,
    temperature: Option<f64>,
}

impl<'a> ModelRequest<'a> {
    /// Asks for the message that follows `messages`.
    pub fn new(messages: impl Into<Cow<'a, [Message]>>) -> Self {
        Self {
            system: None,
            messages: messages.into(),
            tools: Cow::Borrowed(&[]),
            tool_choice: ToolChoice::Auto,
            output_schema: None,
            max_tokens: None,
            temperature: None,
        }
    }

    /// Sets the instructions that go ahead of the messages.
    #[must_use]
    pub fn with_system(mut self, prompt: impl Into<Cow<'a, str>>) -> Self {
        self.system = Some(prompt.into());
        self
    }

    /// Replaces the messages.
    #[must_use]
    pub fn with_messages(mut self, messages: impl Into<Cow<'a, [Message]>>) -> Self {
        self.messages = messages.into();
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

    /// Asks for the text to be JSON that fits a schema. [`ModelReply::parse`](super::ModelReply::parse) reads it.
    #[must_use]
    pub fn with_output_schema(mut self, schema: OutputSchema) -> Self {
        self.output_schema = Some(schema);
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

    /// The same request, borrowing from this one: for sending it more than once without copying the messages.
    pub fn borrowed(&self) -> ModelRequest<'_> {
        ModelRequest {
            system: self.system().map(Cow::Borrowed),
            messages: Cow::Borrowed(&self.messages),
            tools: Cow::Borrowed(&self.tools),
            tool_choice: self.tool_choice.clone(),
            output_schema: self.output_schema.clone(),
            ..*self
        }
    }

    /// The same request, with copies of what it borrowed.
    pub fn into_owned(self) -> ModelRequest<'static> {
        ModelRequest {
            system: self.system.map(|prompt| prompt.into_owned().into()),
            messages: self.messages.into_owned().into(),
            tools: self.tools.into_owned().into(),
            tool_choice: self.tool_choice,
            output_schema: self.output_schema,
            max_tokens: self.max_tokens,
            temperature: self.temperature,
        }
    }

    /// Fills in what the request leaves to the model's own settings.
    #[cfg(any(feature = "anthropic", feature = "openai"))]
    pub(super) fn or_settings(self, max_tokens: Option<u32>, temperature: Option<f64>) -> Self {
        Self { max_tokens: self.max_tokens.or(max_tokens), temperature: self.temperature.or(temperature), ..self }
    }

    /// The instructions that go ahead of the messages.
    pub fn system(&self) -> Option<&str> {
        self.system.as_deref()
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
    pub fn output_schema(&self) -> Option<&OutputSchema> {
        self.output_schema.as_ref()
    }

    /// The limit on the reply.
    pub fn max_tokens(&self) -> Option<u32> {
        self.max_tokens
    }

    /// The temperature.
    pub fn temperature(&self) -> Option<f64> {
        self.temperature
    }
}

/// A tool as the model sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolSpec {
    name: String,
    description: String,
    parameters: Value,
}

impl ToolSpec {
    /// `parameters` is the JSON Schema of an object. Any name will do: the clients translate those that a provider
    /// would refuse.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: impl Into<Value>) -> Self {
        Self { name: name.into(), description: description.into(), parameters: parameters.into() }
    }

    /// The name that calls carry.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the tool is for.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The JSON Schema of the arguments.
    pub fn parameters(&self) -> &Value {
        &self.parameters
    }
}

/// Whether the model must call a tool.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolChoice {
    /// The model decides.
    #[default]
    Auto,
    /// It may call none.
    None,
    /// It must call at least one.
    Required,
    /// It must call the one with this name.
    Tool(String),
}

/// The shape of a structured answer.
#[derive(Clone, Debug, PartialEq)]
pub struct OutputSchema {
    name: String,
    schema: Value,
}

impl OutputSchema {
    /// `schema` is the JSON Schema of an object, and `name` tells the model what that is.
    pub fn new(name: impl Into<String>, schema: impl Into<Value>) -> Self {
        Self { name: name.into(), schema: schema.into() }
    }

    /// What the answer is called.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The JSON Schema.
    pub fn schema(&self) -> &Value {
        &self.schema
    }
}
