//! JSON Schemas in the subset that providers can enforce.

use serde_json::{Map, Value, json};

use super::elements;
use crate::model::{
    ToolSpec,
    order::{InOrder, ORDER, property_names},
};

/// The schema of a tool's arguments, which providers want declared as one object with properties.
pub(crate) fn of_arguments(tool: &ToolSpec) -> Value {
    let whole = tool.ordered_parameters();
    let mut schema = resolved(&whole, &whole)
        .as_object()
        .cloned()
        .unwrap_or_default();
    for keyword in ["$defs", "definitions"] {
        if let Some(definitions) = whole.get(keyword) {
            schema.insert(keyword.into(), definitions.clone());
        }
    }
    schema.remove("$schema");
    schema.entry("type").or_insert_with(|| "object".into());
    for keyword in ["allOf", "oneOf", "anyOf"] {
        if let Some(Value::Array(parts)) = schema.remove(keyword) {
            let parts: Vec<_> = parts.iter().map(|part| resolved(part, &whole)).collect();
            merge_parts(&mut schema, keyword, &parts);
        }
    }
    schema.entry("properties").or_insert_with(|| json!({}));
    schema.into()
}

/// What `schema` refers to within `root`, or else `schema` itself.
fn resolved<'a>(schema: &'a Value, root: &'a Value) -> &'a Value {
    let pointer = schema["$ref"]
        .as_str()
        .and_then(|path| path.strip_prefix('#'));
    pointer
        .and_then(|path| root.pointer(path))
        .unwrap_or(schema)
}

/// Gives `schema` the properties of all the `parts` that it had under `keyword`. The result accepts
/// more than they did, so the description says how they go together.
fn merge_parts(schema: &mut Map<String, Value>, keyword: &str, parts: &[&Value]) {
    let own = Value::Object(schema.clone());
    let mut shapes: Vec<(&String, Vec<&Value>)> = Vec::new();
    for part in [&own]
        .iter()
        .chain(parts)
        .filter_map(|part| part.as_object())
    {
        for name in property_names(part) {
            let shape = &part["properties"][name];
            match shapes.iter_mut().find(|(known, _)| *known == name) {
                Some((_, known)) if known.contains(&shape) => {}
                Some((_, known)) => known.push(shape),
                None => shapes.push((name, vec![shape])),
            }
        }
    }
    let mut properties = Map::new();
    let mut required = Vec::new();
    for (name, shapes) in &shapes {
        let shape = match shapes[..] {
            [only] => only.clone(),
            _ => json!({ "anyOf": shapes }),
        };
        properties.insert(name.to_string(), shape);
        let requires = |part: &&Value| elements(&part["required"]).any(|listed| listed == *name);
        let is_required = match keyword {
            "allOf" => parts.iter().any(requires),
            _ => parts.iter().all(requires),
        };
        if is_required || requires(&&own) {
            required.push(name.as_str());
        }
    }
    schema.insert("required".into(), required.into());
    schema.insert("properties".into(), properties.into());
    schema.insert(
        ORDER.into(),
        shapes.iter().map(|(name, _)| name.as_str()).collect(),
    );
    let parts: Vec<_> = parts.iter().map(|part| in_words(part)).collect();
    add_note(schema, &format!("{keyword}: [{}]", parts.join(",")));
}

/// `schema` as text for a model to read.
pub(crate) fn in_words(schema: &Value) -> String {
    serde_json::to_string(&InOrder(schema)).expect("a JSON value can be written")
}

fn add_note(schema: &mut Map<String, Value>, note: &str) {
    let own = schema.get("description").and_then(Value::as_str);
    let description = format!("{} ({note})", own.unwrap_or_default());
    schema.insert("description".into(), description.trim_start().into());
}

/// `schema` with every object closed and all its properties required. Constraints outside the
/// subset move into the description. `None` if it describes something that the subset cannot, such
/// as a map.
pub(crate) fn strict(schema: &Value) -> Option<Value> {
    let schema = schema.as_object()?;
    let mut kept = Map::new();
    let mut notes = Vec::new();
    for (keyword, value) in schema {
        let value = match keyword.as_str() {
            "type" | "enum" | "const" | "title" | "description" | ORDER => value.clone(),
            // A reference must stand alone, which would lose the definitions beside it.
            "$ref" if schema.contains_key("$defs") => return None,
            "$ref" => return Some(json!({ "$ref": value })),
            "items" => strict(value)?,
            "anyOf" | "oneOf" => {
                let alternatives = value.as_array()?.iter().map(strict);
                kept.insert("anyOf".into(), alternatives.collect::<Option<_>>()?);
                continue;
            }
            "properties" | "$defs" | "definitions" => {
                let mut schemas = Map::new();
                for (name, schema) in value.as_object()? {
                    schemas.insert(name.clone(), strict(schema)?);
                }
                schemas.into()
            }
            "additionalProperties" if value != false => return None,
            "allOf" | "not" | "if" | "patternProperties" | "prefixItems" => return None,
            "$schema" | "required" | "additionalProperties" => continue,
            _ => {
                notes.push(format!("{keyword}: {}", in_words(value)));
                continue;
            }
        };
        kept.insert(keyword.clone(), value);
    }
    if !notes.is_empty() {
        add_note(&mut kept, &notes.join(", "));
    }
    close_object(&mut kept)?;
    split_nullable_enum(&mut kept);
    // The subset has no schema that accepts any value.
    let is_typed = ["type", "anyOf", "enum", "const"]
        .iter()
        .any(|&keyword| kept.contains_key(keyword));
    is_typed.then(|| kept.into())
}

/// If `schema` is that of an object, requires all its properties and forbids any other. `None` if
/// that cannot be done.
fn close_object(schema: &mut Map<String, Value>) -> Option<()> {
    let is_object = match schema.get("type") {
        Some(Value::Array(kinds)) => kinds.contains(&json!("object")),
        kind => kind.is_some_and(|kind| kind == "object"),
    };
    if is_object {
        // Closed, an object would refuse the properties that its alternatives add.
        if schema.contains_key("anyOf") {
            return None;
        }
        schema.get("properties")?.as_object()?;
        let names = property_names(schema).into_iter().cloned().collect();
        schema.insert("required".into(), names);
        schema.insert("additionalProperties".into(), false.into());
    }
    Some(())
}

/// Anthropic refuses an `enum` beside a list of types, which is how an `Option` of an enum comes
/// out. As alternatives it means the same.
fn split_nullable_enum(schema: &mut Map<String, Value>) {
    let (Some(Value::Array(kinds)), Some(Value::Array(values))) =
        (schema.get("type"), schema.get("enum"))
    else {
        return;
    };
    let values: Vec<_> = values.iter().filter(|value| !value.is_null()).collect();
    let others: Vec<_> = kinds.iter().filter(|kind| *kind != "null").collect();
    let mut alternatives = vec![match others[..] {
        [kind] => json!({ "type": kind, "enum": values }),
        _ => json!({ "enum": values }),
    }];
    if others.len() < kinds.len() {
        alternatives.push(json!({ "type": "null" }));
    }
    schema.remove("type");
    schema.remove("enum");
    schema.insert("anyOf".into(), alternatives.into());
}

/// Whether a part of `schema` refers to itself, directly or through others.
#[cfg(feature = "anthropic")]
pub(crate) fn is_recursive(schema: &Value) -> bool {
    fn references<'a>(schema: &'a Value, found: &mut Vec<&'a str>) {
        found.extend(
            schema["$ref"]
                .as_str()
                .and_then(|path| path.strip_prefix('#')),
        );
        let fields = schema.as_object().into_iter().flat_map(Map::values);
        for inner in fields.chain(elements(schema)) {
            references(inner, found);
        }
    }

    // Definitions that need no other open one are settled, until only those in a cycle are left.
    let mut open = Vec::new();
    references(schema, &mut open);
    loop {
        let before = open.clone();
        open.retain(|path| {
            let mut needed = Vec::new();
            references(schema.pointer(path).unwrap_or(&Value::Null), &mut needed);
            needed.iter().any(|path| before.contains(path))
        });
        if open.len() == before.len() {
            return !open.is_empty();
        }
    }
}
