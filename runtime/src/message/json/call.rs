//! A tool call, as LangChain and OpenAI list it beside the content.

use serde_json::{Map, Value, json};

use crate::message::ToolCall;

/// The `error` by which an invalid call is known to be cut off. It ends up in others' storage.
const CUT_OFF: &str = "The call was cut off by the token limit.";

/// The arguments, if LangChain would take the call for a valid one.
pub(super) fn args(call: &ToolCall) -> Option<Value> {
    call.parse_arguments().ok().filter(Value::is_object)
}

/// The id of the call that `part` is, if it is one. Some providers have their calls in the content.
pub(super) fn id_in(part: &Value) -> Option<&str> {
    let kinds = [
        "tool_call",
        "invalid_tool_call",
        "tool_use",
        "function_call",
    ];
    let id = part["call_id"].as_str().or(part["id"].as_str());
    kinds
        .contains(&part["type"].as_str()?)
        .then(|| id.unwrap_or_default())
}

/// The call in `entry`, and its other fields. `None` if it is no call.
pub(super) fn read(entry: &Value, is_invalid: bool) -> Option<(ToolCall, Map<String, Value>)> {
    let mut rest = entry.as_object()?.clone();
    let id = take_text(&mut rest, &["call_id", "id"]).unwrap_or_default();
    // OpenAI has the name and the arguments one level down.
    let nest = ["function", "custom"]
        .into_iter()
        .find(|key| entry[key].is_object());
    let body = match nest {
        Some(key) => rest.get_mut(key)?.as_object_mut()?,
        None => &mut rest,
    };
    let name = take_text(body, &["name"]).or(is_invalid.then(String::new))?;
    let keys = ["arguments", "args", "input"];
    let arguments = match keys.iter().find_map(|key| body.remove(*key)) {
        Some(Value::String(text)) => text,
        None | Some(Value::Null) if is_invalid => String::new(),
        None | Some(Value::Null) => "{}".to_owned(),
        Some(value) => value.to_string(),
    };
    if let Some(key) = nest.filter(|_| body.is_empty()) {
        rest.remove(key);
    }
    let kinds = ["function", "tool_call", "invalid_tool_call"];
    rest.retain(|key, value| match key.as_str() {
        "type" => !kinds.iter().any(|kind| value == kind),
        "error" => !value.is_null() && value != CUT_OFF,
        _ => !value.is_null(),
    });

    let call = ToolCall::new(id, name, arguments);
    // What LangChain would not run must not run here, even if its arguments parse.
    if is_invalid && (entry["error"] == CUT_OFF || args(&call).is_some()) {
        return Some((call.cut_off(), rest));
    }
    Some((call, rest))
}

fn take_text(fields: &mut Map<String, Value>, keys: &[&str]) -> Option<String> {
    keys.iter().find_map(|key| {
        let text = fields.get(*key)?.as_str()?.to_owned();
        fields.remove(*key);
        Some(text)
    })
}

/// The entry for LangChain's `tool_calls`, or with an `error` for its `invalid_tool_calls`. It gets
/// nothing else of `kept`, since LangChain refuses an entry with other fields.
pub(super) fn langchain(call: &ToolCall, kept: &Map<String, Value>) -> Value {
    let or_null = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let id = or_null(call.id());
    if let Some(args) = args(call) {
        return json!({ "type": "tool_call", "id": id, "name": call.name(), "args": args });
    }
    let cut_off = call.is_cut_off().then(|| CUT_OFF.into());
    json!({
        "type": "invalid_tool_call",
        "id": id,
        "name": or_null(call.name()),
        "args": or_null(call.arguments()),
        "error": kept.get("error").cloned().or(cut_off),
    })
}

/// The entry for OpenAI's `tool_calls`. A custom tool takes any text.
pub(super) fn openai(call: &ToolCall, is_custom: bool) -> Value {
    let (kind, key) = if is_custom {
        ("custom", "input")
    } else {
        ("function", "arguments")
    };
    json!({ "id": call.id(), "type": kind, kind: { "name": call.name(), key: call.arguments() } })
}
