//! The parts of JSON Schema that the providers take.

use serde_json::{Value, json};

use super::check::{Verdict, list, only, require, text};

fn inner_schemas(schema: &Value) -> impl Iterator<Item = &Value> {
    let named = ["properties", "$defs", "definitions"]
        .into_iter()
        .filter_map(|key| schema[key].as_object())
        .flat_map(|map| map.values());
    named
        .chain(list(&schema["anyOf"]))
        .chain(list(&schema["allOf"]))
        .chain(schema.get("items"))
}

/// What OpenAI's strict mode takes.
pub fn strict(schema: &Value) -> Verdict {
    only(
        schema,
        "type properties required additionalProperties items anyOf enum const title description \
         $ref $defs",
    )?;
    if let Some(properties) = schema["properties"].as_object() {
        require!(
            schema["additionalProperties"] == false,
            "Invalid schema: 'additionalProperties' is required to be supplied and to be false."
        );
        for key in properties.keys() {
            require!(
                list(&schema["required"]).contains(&json!(key)),
                "Invalid schema: 'required' is required to be supplied and to be an array \
                 including every key in properties. Missing '{key}'."
            );
        }
    }
    inner_schemas(schema).try_for_each(strict)
}

/// What OpenAI asks of a function's parameters, in strict mode or not.
pub fn openai_root(function: &Value) -> Verdict {
    let schema = &function["parameters"];
    let refused = ["oneOf", "anyOf", "allOf", "enum", "not"];
    require!(
        schema["type"] == "object" && refused.iter().all(|key| schema.get(key).is_none()),
        "Invalid schema for function '{}': schema must have type 'object' and not have \
         'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level.",
        text(&function["name"])
    );
    Ok(())
}

/// What Claude asks of a tool's input, in strict mode or not.
pub fn claude_root(schema: &Value) -> Verdict {
    let refused = ["oneOf", "allOf", "anyOf"];
    require!(
        refused.iter().all(|key| schema.get(key).is_none()),
        "input_schema does not support oneOf, allOf, or anyOf at the top level"
    );
    Ok(())
}

/// What Claude takes for structured output and strict tools.
pub fn claude_subset(schema: &Value) -> Verdict {
    const FORMATS: &str = "date-time time date duration email hostname uri ipv4 ipv6 uuid";
    only(
        schema,
        "type properties required additionalProperties items minItems anyOf allOf enum const title \
         description default format pattern $ref $defs definitions",
    )
    .map_err(|unknown| format!("Invalid schema: a keyword is not supported. {unknown}"))?;
    let typing = ["type", "anyOf", "allOf", "enum", "const", "$ref"];
    require!(
        typing.iter().any(|key| schema.get(key).is_some()),
        "Invalid schema: Schema type is missing for schema: {schema}"
    );
    // This is the shape in which schemars writes an `Option` of an enum.
    require!(
        !schema["type"].is_array() || schema["enum"].is_null(),
        "Invalid schema: Enum value {} does not match declared type '{}'",
        schema["enum"][0],
        schema["type"]
    );
    let is_object = schema["type"] == "object" || list(&schema["type"]).contains(&json!("object"));
    require!(
        !is_object || schema["additionalProperties"] == false,
        "For 'object' type, 'additionalProperties' must be explicitly set to false"
    );
    require!(
        schema["minItems"].as_u64().is_none_or(|least| least <= 1),
        "For 'array' type, 'minItems' values other than 0 or 1 are not supported"
    );
    if let Some(format) = schema["format"].as_str() {
        require!(
            FORMATS.split(' ').any(|known| known == format),
            "Invalid schema: format '{format}' is not supported"
        );
    }
    inner_schemas(schema).try_for_each(claude_subset)
}
