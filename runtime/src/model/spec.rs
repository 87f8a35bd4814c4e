//! The tools that a request offers, and the shape of the response that it asks for.

use serde_json::{Map, Value};

use super::order::note_order;

/// A tool as the model sees it.
///
/// The clients list a schema's properties in their declared order, because a model writes them in
/// that order. A schema that is given as JSON has the order of its `required`. A field with
/// `skip_serializing_if` comes last, and so do the fields of a flattened `Option`. Alternatives at
/// the root of the schema are merged into one object and described in words.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolSpec {
    name: String,
    description: String,
    parameters: Schema,
    annotations: Map<String, Value>,
}

impl ToolSpec {
    /// `parameters` is the JSON Schema of an object. Any name will do: the clients translate a name
    /// outside `[A-Za-z0-9_-]{1,64}` in the request, and back again in the reply.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        parameters: impl Into<Value>,
    ) -> Self {
        Self::with_schema(name, description, Schema::new(parameters.into()))
    }

    pub(crate) fn with_schema(
        name: impl Into<String>,
        description: impl Into<String>,
        parameters: Schema,
    ) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            parameters,
            annotations: Map::new(),
        }
    }

    /// Notes a fact about the tool for middleware, such as MCP's `destructiveHint`. The model does
    /// not see it.
    #[must_use]
    pub fn with_annotation(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.annotations.insert(name.into(), value.into());
        self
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
        &self.parameters.plain
    }

    /// What [`with_annotation`](Self::with_annotation) noted.
    pub fn annotations(&self) -> &Map<String, Value> {
        &self.annotations
    }

    #[cfg(any(feature = "anthropic", feature = "openai"))]
    pub(super) fn ordered_parameters(&self) -> Value {
        self.parameters.ordered()
    }
}

/// A JSON Schema, and what is known of the order of its properties.
#[derive(Clone, Debug)]
pub(crate) struct Schema {
    pub(crate) plain: Value,
    /// A schema of the same shape that requires the properties in their declared order.
    pub(crate) declared: Option<Value>,
}

impl Schema {
    pub(crate) fn new(mut plain: Value) -> Self {
        // Generators leave this key out when it is empty, and providers refuse an object without it.
        if plain["type"] == "object" && plain.get("properties").is_none() {
            plain["properties"] = Map::new().into();
        }
        Self {
            plain,
            declared: None,
        }
    }

    /// The schema with its order noted. One that was given as data has the order of `required`.
    #[allow(dead_code, reason = "only the clients use it")]
    fn ordered(&self) -> Value {
        let mut schema = self.plain.clone();
        note_order(&mut schema, self.declared.as_ref().unwrap_or(&self.plain));
        schema
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.plain == other.plain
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

/// The shape of a typed response, for a schema that is data. With the feature `agent`, `chat_as`
/// takes it from a type.
///
/// Its properties are ordered as those of a [`ToolSpec`] are. So a model writes `reasoning` before
/// `answer` if your struct declares them in that order.
///
/// The clients close the schema so that the provider can enforce it: every property becomes
/// required, and constraints such as `minimum` move into the description. A schema that cannot be
/// closed, such as one with a map, is not enforced. The OpenAI clients then turn strict mode off.
/// `Anthropic` puts the schema into the instructions, as it also does with a recursive one.
#[derive(Clone, Debug, PartialEq)]
pub struct ResponseSchema {
    name: String,
    schema: Schema,
}

impl ResponseSchema {
    /// `schema` is the JSON Schema of an object, and `name` tells the model what that is.
    pub fn new(name: impl Into<String>, schema: impl Into<Value>) -> Self {
        Self::with_schema(name, Schema::new(schema.into()))
    }

    pub(crate) fn with_schema(name: impl Into<String>, schema: Schema) -> Self {
        Self {
            name: name.into(),
            schema,
        }
    }

    /// What the answer is called.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The JSON Schema.
    pub fn schema(&self) -> &Value {
        &self.schema.plain
    }

    #[cfg(any(feature = "anthropic", feature = "openai"))]
    pub(super) fn ordered_schema(&self) -> Value {
        self.schema.ordered()
    }
}
