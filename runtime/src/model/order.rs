//! The order of a schema's properties.
//!
//! A model writes the properties in the order in which the request lists them, so `reasoning` must
//! come before `answer` if it was declared first. A JSON `Value` sorts its keys, unless a feature of
//! `serde_json` is turned on for the whole build. So the order travels in the schema under [`ORDER`],
//! and the clients apply it when they write the request.

#![allow(dead_code, reason = "each feature uses a part of this")]

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

/// Beside `properties`, the names of those that come first, in order. It is never sent.
pub(super) const ORDER: &str = "x-stategraph-order";

/// Notes in each object of `schema` the order in which its twin in `declared` requires properties.
pub(super) fn note_order(schema: &mut Value, declared: &Value) {
    if schema["properties"].is_object() && declared["required"].is_array() {
        schema[ORDER] = declared["required"].clone();
    }
    match schema {
        Value::Object(fields) => {
            for (key, inner) in fields {
                note_order(inner, &declared[key]);
            }
        }
        Value::Array(items) => {
            for (place, inner) in items.iter_mut().enumerate() {
                note_order(inner, &declared[place]);
            }
        }
        _ => {}
    }
}

/// The names of the properties of `schema`, in the noted order.
pub(super) fn property_names(schema: &Map<String, Value>) -> Vec<&String> {
    let properties = schema.get("properties").and_then(Value::as_object);
    let mut names: Vec<_> = properties.into_iter().flat_map(Map::keys).collect();
    if let Some(Value::Array(order)) = schema.get(ORDER) {
        let place = |name: &&String| order.iter().position(|listed| listed == *name);
        names.sort_by_cached_key(|name| place(name).unwrap_or(order.len()));
    }
    names
}

/// Writes JSON with the properties of each schema in it in their noted order.
pub(super) struct InOrder<'a>(pub &'a Value);

impl Serialize for InOrder<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(items) => serializer.collect_seq(items.iter().map(InOrder)),
            Value::Object(fields) => {
                let is_ordered = fields.contains_key(ORDER);
                let sent = fields.iter().filter(|(key, _)| *key != ORDER);
                serializer.collect_map(sent.map(|(key, value)| {
                    if is_ordered && key == "properties" {
                        (key, Field::Properties(fields))
                    } else {
                        (key, Field::Other(value))
                    }
                }))
            }
            plain => plain.serialize(serializer),
        }
    }
}

enum Field<'a> {
    /// The properties of this schema.
    Properties(&'a Map<String, Value>),
    Other(&'a Value),
}

impl Serialize for Field<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Properties(schema) => {
                let names = property_names(schema).into_iter();
                let property = |name| InOrder(&schema["properties"][name]);
                serializer.collect_map(names.map(|name| (name, property(name))))
            }
            Self::Other(value) => InOrder(value).serialize(serializer),
        }
    }
}
