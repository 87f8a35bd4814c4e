//! Responses whose schema comes from a Rust type.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{ChatModel, ModelError, ModelRequest, ResponseSchema, spec::Schema};

/// Typed responses from any [`ChatModel`]. Needs the feature `agent`, which brings `schemars`.
pub trait ChatModelExt: ChatModel {
    /// Asks for a `T` through the provider's structured output, and reads it. Providers take only
    /// an object, so an enum, a list or a number travels as `{"value": ..}`.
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
        let ObjectSchema { schema, read } = ObjectSchema::<T>::new();
        let schema = ResponseSchema::with_schema(T::schema_name(), schema);
        let request = request.with_response_schema(schema);
        async move { self.chat(request).await?.read(read) }
    }
}

impl<M: ChatModel + ?Sized> ChatModelExt for M {}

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
