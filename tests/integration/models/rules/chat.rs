//! Chat Completions, as OpenAI, Gemini, DeepSeek and Qwen's template serve it, and embeddings.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{
    check::{Verdict, is_default, list, name, only, require, text},
    names::{Gpt, is_gemini, is_qwen},
    schemas,
};

/// What Gemini takes for a call that it did not make: the words, or their base64.
const PLACEHOLDERS: [&str; 2] = [
    "skip_thought_signature_validator",
    "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=",
];

const UNANSWERED: &str = "An assistant message with 'tool_calls' must be followed by tool \
                          messages responding to each 'tool_call_id'.";

/// The `extra_content` of a call that Gemini made.
pub fn thought_signature() -> Value {
    json!({ "google": { "thought_signature": "c2ln" } })
}

pub fn embeddings(body: &Value) -> Verdict {
    only(body, "model input encoding_format dimensions")?;
    require!(
        (1..=2048).contains(&list(&body["input"]).len()),
        "input must have 1 to 2048 texts"
    );
    Ok(())
}

pub fn chat_completions(body: &Value) -> Verdict {
    only(
        body,
        "model messages stream stream_options max_tokens max_completion_tokens temperature top_p \
         tools tool_choice parallel_tool_calls response_format reasoning_effort prompt_cache_key \
         metadata",
    )?;
    require!(
        body["stream"] == true || body["stream_options"].is_null(),
        "The 'stream_options' parameter is only allowed when 'stream' is enabled."
    );
    tools_and_format(body)?;
    transcript(body)?;
    if let Some(model) = Gpt::of(body) {
        openai(body, &model)?;
    }
    if is_gemini(body) {
        gemini(list(&body["messages"]))?;
    }
    if is_qwen(body) {
        qwen(list(&body["messages"]))?;
    }
    Ok(())
}

fn tools_and_format(body: &Value) -> Verdict {
    require!(body["tools"] != json!([]), "Invalid 'tools': empty array.");
    for setting in ["tool_choice", "parallel_tool_calls"] {
        require!(
            body[setting].is_null() || body["tools"].is_array(),
            "'{setting}' is only allowed when 'tools' are specified."
        );
    }
    for function in list(&body["tools"])
        .iter()
        .filter_map(|tool| tool.get("function"))
    {
        name(&function["name"])?;
        require!(
            function["parameters"]["properties"].is_object(),
            "Invalid schema: object schema missing properties."
        );
        if function["strict"] == true {
            schemas::strict(&function["parameters"])?;
        }
    }
    if let Some(format) = body["response_format"].get("json_schema") {
        name(&format["name"])?;
        if format["strict"] == true {
            schemas::strict(&format["schema"])?;
        }
    }
    Ok(())
}

fn transcript(body: &Value) -> Verdict {
    let messages = list(&body["messages"]);
    require!(!messages.is_empty(), "Invalid 'messages': empty array.");
    let mut unanswered = HashSet::new();
    for message in messages {
        if message["role"] == "tool" {
            only(message, "role content tool_call_id")?;
            require!(
                message["content"].is_string(),
                "a tool message is text only"
            );
            require!(
                unanswered.remove(text(&message["tool_call_id"])),
                "Invalid parameter: messages with role 'tool' must be a response to a preceeding \
                 message with 'tool_calls'."
            );
            continue;
        }
        require!(unanswered.is_empty(), "{UNANSWERED}");
        one_message(message, is_gemini(body))?;
        for call in list(&message["tool_calls"]) {
            require!(
                !text(&call["id"]).is_empty() && unanswered.insert(text(&call["id"])),
                "bad call id"
            );
        }
    }
    require!(unanswered.is_empty(), "{UNANSWERED}");
    Ok(())
}

/// Whatever the model, a call whose id names Gemini or DeepSeek is held to that vendor's rule.
fn one_message(message: &Value, is_for_gemini: bool) -> Verdict {
    only(
        message,
        "role content name tool_calls reasoning reasoning_content reasoning_details",
    )?;
    message.get("name").map_or(Ok(()), name)?;
    require!(
        message["tool_calls"] != json!([]),
        "Invalid 'tool_calls': empty array."
    );
    require!(
        !message["content"].is_null() || message["tool_calls"].is_array(),
        "Invalid value for 'content': expected a string, got null."
    );
    for call in list(&message["tool_calls"]) {
        name(&call["function"]["name"])?;
        let arguments = serde_json::from_str::<Value>(text(&call["function"]["arguments"]));
        require!(
            arguments.is_ok_and(|arguments| arguments.is_object()),
            "arguments must be a JSON object"
        );
        if is_for_gemini {
            only(call, "id type function extra_content")?;
        } else if text(&call["id"]).starts_with("gemini") {
            require!(
                call["extra_content"] == thought_signature(),
                "missing thought_signature"
            );
        } else {
            only(call, "id type function")?;
        }
        let from_deepseek = text(&call["id"]).starts_with("deepseek");
        require!(
            !from_deepseek || message["reasoning_content"].is_string(),
            "Missing `reasoning_content` field in the assistant message."
        );
    }
    Ok(())
}

fn openai(body: &Value, model: &Gpt<'_>) -> Verdict {
    let effort = &body["reasoning_effort"];
    require!(
        !model.is_only_for_responses(),
        "This model is only supported in v1/responses and not in v1/chat/completions."
    );
    require!(
        effort.is_null() || model.can_reason(),
        "Unrecognized request argument supplied: reasoning_effort"
    );
    require!(
        effort != "none" || !model.always_reasons(),
        "Unsupported value: 'reasoning_effort' does not support 'none' with this model."
    );
    require!(
        body["tools"].is_null() || model.takes_tools_in_chat(effort),
        "Function tools with reasoning_effort are not supported for {} in /v1/chat/completions. \
         To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
        model.name
    );
    require!(
        body["max_tokens"].is_null() || !model.can_reason(),
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use \
         'max_completion_tokens' instead."
    );
    require!(
        is_default(&body["temperature"]) || !model.reasons(effort),
        "Unsupported value: 'temperature' does not support {} with this model. Only the default \
         (1) value is supported.",
        body["temperature"]
    );
    for message in list(&body["messages"]) {
        only(message, "role content name tool_calls tool_call_id")?;
        for call in list(&message["tool_calls"]) {
            only(call, "id type function")?;
        }
    }
    let mut functions = list(&body["tools"])
        .iter()
        .filter_map(|tool| tool.get("function"));
    functions.try_for_each(schemas::openai_root)
}

fn gemini(messages: &[Value]) -> Verdict {
    // Gemini takes the system messages out of the conversation.
    let turns: Vec<_> = messages
        .iter()
        .filter(|message| message["role"] != "system")
        .collect();
    require!(
        turns.last().is_some_and(|last| last["role"] != "assistant"),
        "Requests ending with a model turn are not supported."
    );
    let latest_user = turns.iter().rposition(|turn| turn["role"] == "user");
    for (position, turn) in turns.iter().enumerate() {
        let is_current = latest_user.is_none_or(|latest| position > latest);
        for (at, call) in list(&turn["tool_calls"]).iter().enumerate() {
            let extra = &call["extra_content"];
            let signature = text(&extra["google"]["thought_signature"]);
            // Of calls side by side, only the first is signed.
            require!(
                !signature.is_empty() || !is_current || at > 0,
                "Function call is missing a thought_signature in functionCall parts. This is \
                 required for tools to work correctly, and missing thought_signature may lead to \
                 degraded model performance. Additional data, function call `default_api:{}` , \
                 position {}.",
                text(&call["function"]["name"]),
                position + 1
            );
            require!(
                extra.is_null()
                    || *extra == thought_signature()
                    || PLACEHOLDERS.contains(&signature),
                "Corrupted thought signature."
            );
        }
    }
    Ok(())
}

fn qwen(messages: &[Value]) -> Verdict {
    require!(
        messages
            .iter()
            .skip(1)
            .all(|message| message["role"] != "system"),
        "System message must be at the beginning."
    );
    require!(
        messages.iter().any(|message| message["role"] == "user"),
        "No user query found in messages."
    );
    Ok(())
}
