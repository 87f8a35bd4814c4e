//! Responses and tools whose schema comes from a Rust type.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    ChatModel, ModelError, ModelRequest, ResponseSchema, ToolSpec, counted::counted_chat,
    fault::ReplyFault, lenient::conformed, spec::Schema,
};
use crate::message::Message;

/// Typed responses from any [`ChatModel`]. Needs the feature `agent`, which brings `schemars`.
pub trait ChatModelExt: ChatModel {
    /// Asks for a `T` through the provider's structured output, and reads it. Providers take only
    /// an object, so an enum, a list or a number travels as `{"value": ..}`. What can mean only
    /// one thing is taken, such as `3.0` or `"3"` for an integer. [`TypedCall`](super::TypedCall)
    /// also asks again after an invalid reply, and keeps the usage.
    ///
    /// ```
    /// use stategraph::{agent::schemars::{self, JsonSchema}, prelude::*};
    ///
    /// #[derive(serde::Deserialize, JsonSchema)]
    /// struct Plan {
    ///     steps: Vec<String>,
    /// }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), stategraph::model::ModelError> {
    /// let model = ScriptedModel::new().reply(r#"{"steps": ["pack", "go"]}"#);
    /// let plan: Plan = model.chat_as(ModelRequest::new(Message::user("Plan a trip."))).await?;
    /// assert_eq!(plan.steps, ["pack", "go"]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// As [`ChatModel::chat`] and [`ModelReply::parse`](super::ModelReply::parse).
    fn chat_as<T: DeserializeOwned + JsonSchema>(
        &self,
        request: ModelRequest<'_>,
    ) -> impl Future<Output = Result<T, ModelError>> + Send {
        let shape = ObjectSchema::<T>::new();
        let request = request.with_response_schema(shape.response_schema());
        async move {
            let reply = counted_chat(self, request).await?;
            Ok(shape.answer_in(reply.message())?)
        }
    }
}

impl<M: ChatModel + ?Sized> ChatModelExt for M {}

impl ToolSpec {
    /// A tool whose arguments are the fields of the struct `T`, which the model gets in their
    /// declared order. Needs the feature `agent`.
    ///
    /// ```
    /// use stategraph::{agent::schemars::{self, JsonSchema}, model::ToolSpec};
    ///
    /// #[derive(JsonSchema)]
    /// struct Research {
    ///     /// What to find out.
    ///     topic: String,
    /// }
    ///
    /// let spec = ToolSpec::of::<Research>("research", "Hands a topic to a researcher.");
    /// assert_eq!(spec.parameters()["required"][0], "topic");
    /// ```
    pub fn of<T: JsonSchema>(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self::with_schema(name, description, schema_of::<T>())
    }
}

/// The schema under which a model writes a `T`, and the function that reads it back. The schema is
/// always that of an object, so any other `T` is wrapped in one.
pub(crate) struct ObjectSchema<T> {
    pub(crate) schema: Schema,
    pub(crate) read: fn(&str) -> serde_json::Result<T>,
}

#[derive(Deserialize, JsonSchema)]
struct Wrapped<T> {
    value: T,
}

impl<T: DeserializeOwned + JsonSchema> ObjectSchema<T> {
    pub(crate) fn new() -> Self {
        let schema = schema_of::<T>();
        // A flattened enum has alternatives at its root, which providers refuse too.
        let root = &schema.plain;
        if root["type"] == "object" && root["oneOf"].is_null() && root["anyOf"].is_null() {
            return Self {
                schema,
                read: |json| serde_json::from_str(json),
            };
        }
        Self {
            schema: schema_of::<Wrapped<T>>(),
            read: |json| serde_json::from_str(json).map(|Wrapped { value }| value),
        }
    }

    pub(super) fn response_schema(&self) -> ResponseSchema {
        ResponseSchema::with_schema(T::schema_name(), self.schema.clone())
    }

    /// The `T` that `reply` answers with. One that did not end well has none, even if it parses.
    pub(crate) fn answer_in(&self, reply: &Message) -> Result<T, ReplyFault> {
        if let Some(fault) = ReplyFault::of_ending(reply) {
            return Err(fault);
        }
        let answer = reply.answer();
        let json = unfenced(&answer).unwrap_or(&answer);
        (self.read)(json).or_else(|error| {
            conformed(json, &self.schema.plain)
                .and_then(|json| (self.read)(&json).ok())
                .ok_or(ReplyFault::Schema(error))
        })
    }
}

/// The content of a text that is one Markdown code block and nothing else.
fn unfenced(text: &str) -> Option<&str> {
    let content = text.trim().strip_prefix("```")?.strip_suffix("```")?;
    Some(content.strip_prefix("json").unwrap_or(content))
}

/// The schema of `T`, and the order in which its fields are declared.
pub(crate) fn schema_of<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::draft2020_12();
    // The schema for writing a `T` requires even the optional fields, in their declared order.
    let declared = generate::<T>(settings.clone().for_serialize());
    Schema {
        declared: Some(declared),
        ..Schema::new(generate::<T>(settings))
    }
}

/// Nested types are written out, since not every provider follows a `$ref`.
fn generate<T: JsonSchema>(mut settings: SchemaSettings) -> Value {
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.into()
}
