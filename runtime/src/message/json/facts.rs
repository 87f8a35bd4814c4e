//! What a reply records, as LangChain's `response_metadata` and `usage_metadata`.

use serde_json::{Map, Value, json};

use crate::message::{FinishReason, Message, Role, Usage};

/// The entries of our metadata that `response` stands for. LangChain leaves its keys to each
/// provider.
pub(super) fn read_response(response: &Value) -> Map<String, Value> {
    let text = |keys: &[&str]| keys.iter().find_map(|key| response[key].as_str());
    let reason = text(&["finish_reason", "stop_reason", "stopReason", "done_reason"])
        .or(response["incomplete_details"]["reason"].as_str());
    let mut reply = Message::new(Role::Assistant);
    if let Some(reason) = reason {
        reply = reply.with_finish_reason(FinishReason::named(reason));
    }
    if let Some(model) = text(&["model_name", "model"]) {
        reply = reply.with_model(model);
    }
    if let Some(id) = text(&["id"]) {
        reply = reply.with_response_id(id);
    }
    reply.metadata
}

pub(super) fn write_response(message: &Message) -> Value {
    let reason = message.finish_reason();
    let facts = [
        ("finish_reason", reason.as_ref().map(FinishReason::as_str)),
        ("model_name", message.model()),
        ("id", message.response_id()),
    ];
    facts
        .into_iter()
        .filter_map(|(key, fact)| Some((key, fact?)))
        .collect()
}

/// Whether nothing in `response` says that another model than Claude wrote the message.
pub(super) fn may_be_claude(response: &Value) -> bool {
    let provider = response["model_provider"].as_str();
    let model = response["model_name"].as_str().unwrap_or_default();
    provider.is_none_or(|provider| provider == "anthropic") || model.contains("claude")
}

pub(super) fn read_usage(usage: &Value) -> Option<Usage> {
    let detail = |side: &str, key: &str| usage[side][key].as_u64().unwrap_or(0);
    // For Claude, LangChain counts cache writes by their lifetime and leaves the sum at 0.
    let by_lifetime = detail("input_token_details", "ephemeral_5m_input_tokens")
        .saturating_add(detail("input_token_details", "ephemeral_1h_input_tokens"));
    Some(Usage {
        input_tokens: usage["input_tokens"].as_u64()?,
        output_tokens: usage["output_tokens"].as_u64()?,
        cache_read_tokens: detail("input_token_details", "cache_read"),
        cache_write_tokens: detail("input_token_details", "cache_creation").max(by_lifetime),
        reasoning_tokens: detail("output_token_details", "reasoning"),
    })
}

pub(super) fn write_usage(usage: &Usage) -> Value {
    let mut json = json!({
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens(),
    });
    let mut detail = |side: &str, key: &str, count: u64| {
        if count > 0 {
            json[side][key] = count.into();
        }
    };
    detail("input_token_details", "cache_read", usage.cache_read_tokens);
    detail(
        "input_token_details",
        "cache_creation",
        usage.cache_write_tokens,
    );
    detail("output_token_details", "reasoning", usage.reasoning_tokens);
    json
}
