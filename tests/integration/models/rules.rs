//! What the providers refuse in a request.

use std::collections::HashSet;

use serde_json::{Value, json};

type Verdict = Result<(), String>;

macro_rules! require {
    ($holds:expr, $($rule:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($rule)*));
        }
    };
}

/// The only signature that the server accepts for this thinking.
pub fn signature(thinking: &str) -> String {
    format!(
        "signed/{}+{}==",
        thinking.len(),
        thinking.bytes().map(u64::from).sum::<u64>()
    )
}

/// The only ciphertext that the server accepts for the reasoning item with this id.
pub fn ciphertext(id: &str) -> String {
    format!("gAAAA/{id}+sealed==")
}

pub fn responses(body: &Value) -> Verdict {
    require!(body["store"] == false, "store must be false");
    Ok(())
}

pub fn thought_signature() -> Value {
    json!({ "google": { "thought_signature": "c2ln" } })
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn only(object: &Value, fields: &str) -> Verdict {
    let mut present = object.as_object().ok_or("expected an object")?.keys();
    let unknown = present.find(|key| !fields.split(' ').any(|field| field == *key));
    unknown.map_or(Ok(()), |key| Err(format!("unknown field {key}")))
}

fn name(name: &Value) -> Verdict {
    let allowed = text(name)
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    require!(
        allowed && (1..=64).contains(&text(name).len()),
        "{name} does not match the pattern"
    );
    Ok(())
}

fn strict_schema(schema: &Value) -> Verdict {
    only(
        schema,
        "type properties required additionalProperties items anyOf enum const title description \
         $ref $defs",
    )?;
    if let Some(properties) = schema["properties"].as_object() {
        require!(
            schema["additionalProperties"] == false,
            "additionalProperties must be false"
        );
        require!(
            properties
                .keys()
                .all(|key| list(&schema["required"]).contains(&json!(key))),
            "all must be required"
        );
    }
    let named = ["properties", "$defs"]
        .into_iter()
        .filter_map(|key| schema[key].as_object())
        .flat_map(|map| map.values());
    named
        .chain(list(&schema["anyOf"]))
        .chain(schema.get("items"))
        .try_for_each(strict_schema)
}

pub fn embeddings(body: &Value) -> Verdict {
    only(body, "model input encoding_format dimensions")?;
    require!(
        (1..=2048).contains(&list(&body["input"]).len()),
        "input must have 1 to 2048 texts"
    );
    Ok(())
}

pub fn openai(body: &Value) -> Verdict {
    only(
        body,
        "model messages stream stream_options max_tokens max_completion_tokens temperature top_p \
         tools tool_choice response_format",
    )?;
    require!(
        body["stream"] == true || body["stream_options"].is_null(),
        "stream_options needs stream"
    );
    require!(
        body["model"] != "o3" || body["max_tokens"].is_null(),
        "use max_completion_tokens"
    );
    require!(body["tools"] != json!([]), "tools may not be empty");
    require!(
        body["tool_choice"].is_null() || body["tools"].is_array(),
        "tool_choice needs tools"
    );
    for function in list(&body["tools"]).iter().map(|tool| &tool["function"]) {
        name(&function["name"])?;
        require!(
            function["parameters"]["properties"].is_object(),
            "object schema missing properties"
        );
        if function["strict"] == true {
            strict_schema(&function["parameters"])?;
        }
    }
    if let Some(format) = body["response_format"].get("json_schema") {
        name(&format["name"])?;
        if format["strict"] == true {
            strict_schema(&format["schema"])?;
        }
    }
    require!(
        !list(&body["messages"]).is_empty(),
        "messages may not be empty"
    );
    let mut unanswered = HashSet::new();
    for message in list(&body["messages"]) {
        if message["role"] == "tool" {
            only(message, "role content tool_call_id")?;
            require!(
                message["content"].is_string(),
                "a tool message is text only"
            );
            require!(
                unanswered.remove(text(&message["tool_call_id"])),
                "a tool message must answer a call"
            );
            continue;
        }
        require!(
            unanswered.is_empty(),
            "calls must be followed by their tool messages"
        );
        openai_message(message)?;
        for call in list(&message["tool_calls"]) {
            require!(
                !text(&call["id"]).is_empty() && unanswered.insert(text(&call["id"])),
                "bad call id"
            );
        }
    }
    require!(
        unanswered.is_empty(),
        "calls must be followed by their tool messages"
    );
    Ok(())
}

/// A call whose id names Gemini or DeepSeek is held to that vendor's rule.
fn openai_message(message: &Value) -> Verdict {
    only(
        message,
        "role content name tool_calls reasoning reasoning_content reasoning_details",
    )?;
    message.get("name").map_or(Ok(()), name)?;
    require!(
        message["tool_calls"] != json!([]),
        "tool_calls may not be empty"
    );
    require!(
        !message["content"].is_null() || message["tool_calls"].is_array(),
        "content is missing"
    );
    for call in list(&message["tool_calls"]) {
        name(&call["function"]["name"])?;
        let arguments = serde_json::from_str::<Value>(text(&call["function"]["arguments"]));
        require!(
            arguments.is_ok_and(|arguments| arguments.is_object()),
            "arguments must be a JSON object"
        );
        if text(&call["id"]).starts_with("gemini") {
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
            "missing reasoning_content"
        );
    }
    Ok(())
}

pub fn anthropic(body: &Value) -> Verdict {
    only(
        body,
        "model messages system max_tokens stream temperature top_p thinking tools tool_choice \
         output_config cache_control",
    )?;
    let max_tokens = body["max_tokens"]
        .as_u64()
        .ok_or("max_tokens is required")?;
    if body["thinking"]["type"] == "enabled" {
        let budget = body["thinking"]["budget_tokens"].as_u64().unwrap_or(0);
        require!(
            (1024..max_tokens).contains(&budget),
            "budget_tokens is out of range"
        );
        require!(
            !["any", "tool"].contains(&text(&body["tool_choice"]["type"])),
            "thinking with a forced tool"
        );
        require!(body["temperature"].is_null(), "thinking with a temperature");
    }
    require!(
        body["tool_choice"].is_null() || body["tools"].is_array(),
        "tool_choice needs tools"
    );
    for tool in list(&body["tools"]) {
        name(&tool["name"])?;
        require!(
            tool["input_schema"]["type"] == "object",
            "input_schema must be an object"
        );
    }
    body["output_config"]["format"]
        .get("schema")
        .map_or(Ok(()), strict_schema)?;
    anthropic_turns(list(&body["messages"]))
}

fn anthropic_turns(turns: &[Value]) -> Verdict {
    let last = turns.last().ok_or("messages may not be empty")?;
    let mut used_ids = HashSet::new();
    let mut unanswered = HashSet::new();
    for (turn, role) in turns.iter().zip(["user", "assistant"].into_iter().cycle()) {
        require!(
            turn["role"] == role,
            "roles must alternate, starting with the user"
        );
        let blocks = list(&turn["content"]);
        let results = blocks
            .iter()
            .take_while(|block| block["type"] == "tool_result")
            .count();
        for result in &blocks[..results] {
            require!(
                unanswered.remove(text(&result["tool_use_id"])),
                "unexpected tool_use_id"
            );
            require!(
                result["is_error"] != true || !list(&result["content"]).is_empty(),
                "an error needs content"
            );
            list(&result["content"])
                .iter()
                .try_for_each(anthropic_block)?;
        }
        require!(
            unanswered.is_empty(),
            "tool_use without a tool_result right after"
        );
        for block in &blocks[results..] {
            anthropic_block(block)?;
            if block["type"] == "tool_use" {
                require!(
                    used_ids.insert(text(&block["id"])),
                    "tool_use ids must be unique"
                );
                unanswered.insert(text(&block["id"]));
            }
        }
        let final_block = blocks.last().ok_or("content may not be empty")?;
        require!(
            !text(&final_block["type"]).ends_with("thinking"),
            "the final block cannot be thinking"
        );
    }
    require!(
        unanswered.is_empty(),
        "tool_use without a tool_result right after"
    );
    let ends_in_space = list(&last["content"])
        .last()
        .is_some_and(|block| text(&block["text"]).ends_with([' ', '\n']));
    require!(
        last["role"] == "user" || !ends_in_space,
        "final assistant content cannot end with white space"
    );
    Ok(())
}

fn anthropic_block(block: &Value) -> Verdict {
    let valid = match text(&block["type"]) {
        "text" => !text(&block["text"]).trim().is_empty(),
        "thinking" => block["signature"] == signature(text(&block["thinking"])),
        "redacted_thinking" => block["data"].is_string(),
        "image" => block["source"].is_object(),
        "tool_use" | "server_tool_use" => {
            name(&block["id"]).and(name(&block["name"])).is_ok() && block["input"].is_object()
        }
        _ => false,
    };
    require!(valid, "invalid block {block}");
    Ok(())
}

#[test]
fn the_rules_refuse_broken_transcripts() {
    let user = json!({ "role": "user", "content": [{ "type": "text", "text": "Hi" }] });
    let call = |id, arguments| json!({ "role": "assistant", "tool_calls": [{ "id": id, "function": { "name": "f", "arguments": arguments } }] });
    let result = |id| json!({ "role": "tool", "tool_call_id": id, "content": "" });
    let verdict = |messages| openai(&json!({ "messages": messages }));
    assert_eq!(verdict(json!([user, call("a", "{}"), result("a")])), Ok(()));
    for broken in [
        json!([user, call("a", "{}")]),
        json!([user, result("a")]),
        json!([user, call("a", "{}"), user, result("a")]),
        json!([user, call("a", "{"), result("a")]),
        json!([user, call("gemini", "{}"), result("gemini")]),
        json!([user, call("deepseek", "{}"), result("deepseek")]),
    ] {
        assert!(verdict(broken.clone()).is_err(), "{broken}");
    }

    let turn = |role, blocks| json!({ "role": role, "content": blocks });
    let call = |id| json!({ "type": "tool_use", "id": id, "name": "f", "input": {} });
    let result = |id| json!({ "type": "tool_result", "tool_use_id": id });
    let verdict = |said, answered| {
        anthropic(
            &json!({ "max_tokens": 1, "messages": [user, turn("assistant", said), turn("user", answered)] }),
        )
    };
    assert_eq!(verdict(json!([call("a")]), json!([result("a")])), Ok(()));
    for (said, answered) in [
        (json!([call("a"), call("b")]), json!([result("a")])),
        (json!([call("a")]), json!([result("a"), result("b")])),
        (json!([call("a")]), json!([user["content"][0], result("a")])),
        (json!([call("a:0")]), json!([result("a:0")])),
        (
            json!([{ "type": "text", "text": "" }, call("a")]),
            json!([result("a")]),
        ),
        (
            json!([{ "type": "thinking", "thinking": "x", "signature": "y" }, call("a")]),
            json!([result("a")]),
        ),
    ] {
        assert!(verdict(said.clone(), answered).is_err(), "{said}");
    }
}
