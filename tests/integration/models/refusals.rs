//! The strict server's rules themselves: each takes a sound request and refuses a broken one.

use serde_json::{Value, json};

use super::{
    frames,
    rules::{
        BINDING_BETA, Verdict, bound_signature, chat_completions, messages, responses,
        thought_signature,
    },
};

/// `body` with the values at these JSON pointers set. A null removes a field.
fn with(body: &Value, changes: Value) -> Value {
    let mut body = body.clone();
    for (pointer, value) in changes.as_object().unwrap() {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        match body.pointer_mut(parent).unwrap() {
            Value::Object(fields) if value.is_null() => _ = fields.remove(key),
            Value::Object(fields) => _ = fields.insert(key.to_owned(), value.clone()),
            list => list[key.parse::<usize>().unwrap()] = value.clone(),
        }
    }
    body
}

/// Each case is changes to `sound`, and words of the refusal, or null if the request is taken.
#[track_caller]
fn judge(rules: impl Fn(&Value) -> Verdict, sound: &Value, cases: Value) {
    assert_eq!(rules(sound), Ok(()));
    for case in cases.as_array().unwrap() {
        let verdict = rules(&with(sound, case[0].clone()));
        let is_right = match case[1].as_str() {
            Some(words) => verdict
                .as_ref()
                .is_err_and(|refusal| refusal.contains(words)),
            None => verdict.is_ok(),
        };
        assert!(is_right, "{case}: {verdict:?}");
    }
}

fn said(role: &str, text: &str) -> Value {
    json!({ "role": role, "content": text })
}

fn object() -> Value {
    json!({ "type": "object", "properties": {}, "additionalProperties": false })
}

#[test]
fn the_rules_refuse_broken_transcripts() {
    let user = json!({ "role": "user", "content": [{ "type": "text", "text": "Hi" }] });
    let call = |id, arguments| json!({ "role": "assistant", "tool_calls": [{ "id": id, "function": { "name": "f", "arguments": arguments } }] });
    let result = |id| json!({ "role": "tool", "tool_call_id": id, "content": "" });
    let verdict = |messages| chat_completions(&json!({ "messages": messages }));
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
        messages(
            &json!({ "max_tokens": 1, "messages": [user, turn("assistant", said), turn("user", answered)] }),
            "",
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

fn chat_round(model: &str) -> Value {
    let call =
        json!({ "id": "a", "type": "function", "function": { "name": "f", "arguments": "{}" } });
    json!({
        "model": model,
        "tools": [{ "type": "function", "function": { "name": "f", "parameters": object() } }],
        "messages": [
            said("system", "Be brief."),
            said("user", "Hi"),
            { "role": "assistant", "tool_calls": [call] },
            { "role": "tool", "tool_call_id": "a", "content": "Done" },
        ],
    })
}

#[test]
fn chat_completions_refuses_what_each_of_openais_models_does() {
    let cases = json!([
        [{ "/model": "gpt-5.6-terra" }, "use /v1/responses"],
        [{ "/model": "gpt-5.6-terra", "/reasoning_effort": "none" }, null],
        [{ "/model": "gpt-6-astra", "/tools": null }, null],
        [{ "/model": "gpt-6-astra", "/reasoning_effort": "none" }, "does not support 'none'"],
        [{ "/model": "gpt-5.5-pro" }, "only supported in v1/responses"],
        [{ "/reasoning_effort": "low" }, "use /v1/responses"],
        [{ "/max_tokens": 9 }, "max_completion_tokens"],
        [{ "/temperature": 0.5 }, null],
        [{ "/temperature": 0.5, "/model": "gpt-5.5" }, "'temperature'"],
        [{ "/tools/0/function/parameters/oneOf": [] }, "at the top level"],
        [{ "/messages/2/reasoning_content": "Hm" }, "Unknown parameter"],
        [{ "/messages/2/tool_calls/0/extra_content": thought_signature() }, "Unknown parameter"],
    ]);
    judge(chat_completions, &chat_round("gpt-5.4"), cases);
}

#[test]
fn qwen_takes_one_system_message_and_only_at_the_start() {
    let (system, user) = (said("system", "Be kind."), said("user", "Hi"));
    let cases = json!([
        [{ "/messages": [system, system, user] }, "must be at the beginning"],
        [{ "/messages": [user, system] }, "must be at the beginning"],
        [{ "/messages": [user, system], "/model": "test" }, null],
        [{ "/messages": [system] }, "No user query"],
    ]);
    judge(chat_completions, &chat_round("Qwen/Qwen3.5-27B"), cases);
}

#[test]
fn gemini_wants_the_current_turn_signed_and_no_final_turn_of_its_own() {
    const EXTRA: &str = "/messages/2/tool_calls/0/extra_content";
    let unsigned = chat_round("gemini-3.6-flash");
    let signed = |signature| json!({ "google": { "thought_signature": signature } });
    let mut next_turn = unsigned["messages"].as_array().unwrap().clone();
    next_turn.push(said("user", "Thanks"));
    let cases = json!([
        [{ EXTRA: null }, "missing a thought_signature"],
        [{ EXTRA: signed("skip_thought_signature_validator") }, null],
        [{ EXTRA: signed("c2l") }, "Corrupted"],
        [{ "/messages": next_turn }, null],
        [{ "/messages": [said("user", "Hi"), said("assistant", "Hello")] }, "ending with a model turn"],
    ]);
    let sound = with(&unsigned, json!({ EXTRA: thought_signature() }));
    judge(chat_completions, &sound, cases);
}

#[test]
fn responses_takes_back_only_what_it_gave_and_looks_nothing_up() {
    let (reasoning, _) = frames::responses::reasoning("rs_1", &[]);
    let (aside, _) = frames::responses::message("msg_1", Some("commentary"), &["Wait."]);
    let (call, _) = frames::responses::call("a", "f", &["{}"]);
    let user = said("user", "Hi");
    let sound = json!({
        "model": "gpt-6-sol", "store": false,
        "tools": [{ "type": "function", "name": "f", "parameters": object(), "strict": false }],
        "input": [
            user,
            reasoning,
            { "role": "assistant", "content": "Wait.", "phase": "commentary" },
            call,
            { "type": "function_call_output", "call_id": "a", "output": "Done" },
        ],
    });
    let cases = json!([
        [{ "/store": null }, "'store'"],
        [{ "/previous_response_id": "resp_1" }, "Unknown parameter"],
        [{ "/input/2/id": "msg_1" }, "not persisted"],
        [{ "/input/2": { "type": "item_reference", "id": "msg_1" } }, "not persisted"],
        [{ "/input/1/encrypted_content": null }, "not persisted"],
        [{ "/input/1/encrypted_content": "gAAAA" }, "could not be verified"],
        [{ "/input/1/summary": null }, "'summary'"],
        [{ "/input/2": user }, "required following item"],
        [{ "/input": [user, reasoning] }, "required following item"],
        [{ "/input/1": user }, "required 'reasoning' item"],
        [{ "/input/1": user, "/input/3/id": null }, null],
        [{ "/input/2": reasoning }, "Duplicate item"],
        [{ "/input/2/phase": null }, "had the phase"],
        [{ "/input/2/phase": "final_answer" }, "had the phase"],
        [{ "/input/2/content": [{ "type": "input_text", "text": "Wait." }] }, "'output_text'"],
        [{ "/input/0/content": [{ "type": "text", "text": "Hi" }] }, "'input_text'"],
        [{ "/input/4/call_id": "fc_a" }, "No tool call found"],
        [{ "/input/4": user }, "No tool output found"],
        [{ "/tools/0/strict": null }, "tools[0].strict"],
        [{ "/tools/0/strict": true, "/tools/0/parameters/properties/a": {} }, "Missing 'a'"],
        [{ "/tools/0/parameters/anyOf": [] }, "at the top level"],
        [{ "/tool_choice": { "type": "function", "function": { "name": "f" } } }, "not found"],
        [{ "/text": { "format": { "type": "json_schema", "json_schema": {} } } }, "Unknown parameter"],
        [{ "/temperature": 0.5 }, "'temperature'"],
        [{ "/temperature": 0.5, "/reasoning": { "effort": "none" } }, null],
        [{ "/temperature": 0.5, "/model": "gpt-4.1" }, null],
        [{ "/include": ["reasoning.encrypted_content"], "/model": "gpt-4.1" }, "Encrypted content"],
        [{ "/max_output_tokens": 15 }, ">= 16"],
    ]);
    let outputs = [vec![reasoning, aside, call]];
    judge(|body| responses(body, &outputs), &sound, cases);
}

/// Three questions to Claude, each answered with thinking, and then a fourth.
fn claude_chat() -> Value {
    let mut body = json!({
        "model": "claude-sonnet-5-6", "max_tokens": 2000, "system": "Be brief.",
        "tools": [{ "name": "f", "input_schema": object() }],
        "messages": [said("user", "Hi")],
    });
    for _ in 0..3 {
        let thinking = json!({ "type": "thinking", "thinking": "Hm", "signature": bound_signature("Hm", &body) });
        let reply = json!({ "role": "assistant", "content": [thinking, { "type": "text", "text": "Yes" }] });
        let turns = body["messages"].as_array_mut().unwrap();
        turns.extend([reply, said("user", "Sure?")]);
    }
    body
}

#[test]
fn claudes_thinking_is_bound_to_all_that_came_before_it() {
    let dropping = json!({ "type": "adaptive", "block_binding": { "prefix_mismatch_behavior": "drop_block" } });
    let marked =
        json!([{ "type": "text", "text": "Hi", "cache_control": { "type": "ephemeral" } }]);
    let cases = json!([
        [{ "/system": "Be kind." }, "The `system` prompt differs"],
        [{ "/tools/0/description": "New" }, "The `tools` list differs"],
        [{ "/messages/2/content": "Really?" }, "messages.3.content.0: Invalid `signature`"],
        [{ "/messages/3/content": "Yes" }, "preceded this one"],
        [{ "/messages/1/content": "Yes" }, null],
        [{ "/messages/6/content": "Really?" }, null],
        [{ "/messages/0/content": marked }, null],
        [{ "/system": "Be kind.", "/model": "claude-opus-5" }, null],
        [{ "/system": "Be kind.", "/thinking": dropping }, null],
        [{ "/messages/1/content/0/thinking": "Oh", "/thinking": dropping }, "Invalid `signature`"],
        [{ "/thinking": { "type": "disabled", "block_binding": {} } }, "Extra inputs"],
    ]);
    judge(|body| messages(body, BINDING_BETA), &claude_chat(), cases);
    let without_the_beta = json!([[{ "/thinking": dropping }, "Extra inputs"]]);
    judge(|body| messages(body, ""), &claude_chat(), without_the_beta);
}

#[test]
fn each_claude_refuses_its_own_settings() {
    let user = said("user", "Hi");
    let prefilled = json!([user, said("assistant", "Well")]);
    let search = json!({ "type": "server_tool_use", "id": "s", "name": "web_search", "input": {} });
    let budget = json!({ "type": "enabled", "budget_tokens": 1024 });
    let mark = json!({ "type": "ephemeral" });
    let marked = vec![json!({ "type": "text", "text": "Hi", "cache_control": mark }); 4];
    let cases = json!([
        [{ "/messages": prefilled }, "prefill"],
        [{ "/messages": prefilled, "/model": "claude-haiku-4-5-20251001" }, null],
        [{ "/messages": [user, { "role": "assistant", "content": [search] }] }, null],
        [{ "/messages": [user, said("system", "Be kind.")] }, null],
        [{ "/messages": [user, said("system", "Be kind."), user] }, "must alternate"],
        [{ "/messages": [user, said("system", "Be kind.")], "/model": "claude-opus-4-7" }, "Unexpected role"],
        [{ "/tool_choice": { "type": "any" } }, "not supported for this model"],
        [{ "/tool_choice": { "type": "any" }, "/model": "claude-fable-5-1" }, "not supported for this model"],
        [{ "/tool_choice": { "type": "any" }, "/model": "claude-fable-5" }, null],
        [{ "/thinking": budget }, "thinking.type.enabled"],
        [{ "/thinking": budget, "/model": "claude-opus-4-6" }, null],
        [{ "/thinking": { "type": "disabled" } }, "thinking.type.disabled"],
        [{ "/thinking": { "type": "adaptive" }, "/model": "claude-opus-4-5" }, "adaptive thinking"],
        [{ "/temperature": 0.5, "/model": "claude-opus-4-7" }, "deprecated"],
        [{ "/temperature": 0.5, "/model": "claude-sonnet-4-6" }, null],
        [{ "/messages/6/content": marked }, null],
        [{ "/messages/6/content": marked, "/cache_control": mark }, "Found 5"],
        [{ "/messages/1/content/0/cache_control": mark }, "Extra inputs"],
    ]);
    judge(|body| messages(body, ""), &claude_chat(), cases);
}

#[test]
fn claude_takes_a_subset_of_json_schema() {
    const FIELD: &str = "/output_config/format/schema/properties/a";
    let sound = json!({
        "model": "claude-opus-5-6", "max_tokens": 9, "messages": [said("user", "Hi")],
        "tools": [{ "name": "f", "input_schema": object() }],
        "output_config": { "format": { "type": "json_schema", "schema": object() } },
    });
    let cases = json!([
        [{ FIELD: { "type": ["string", "null"], "enum": ["x", null] } }, "does not match declared type"],
        [{ FIELD: { "anyOf": [{ "type": "string", "enum": ["x"] }, { "type": "null" }] } }, null],
        [{ FIELD: { "oneOf": [{ "type": "string" }] } }, "'oneOf'"],
        [{ FIELD: { "type": "integer", "minimum": 0 } }, "'minimum'"],
        [{ FIELD: { "type": "integer", "format": "uint8" } }, "'uint8'"],
        [{ FIELD: { "type": "array", "minItems": 2 } }, "'minItems'"],
        [{ FIELD: { "type": "object" } }, "'additionalProperties'"],
        [{ FIELD: {} }, "type is missing"],
        [{ "/tools/0/input_schema/oneOf": [] }, "at the top level"],
        [{ "/tools/0/input_schema/properties/a": { "oneOf": [] } }, null],
    ]);
    judge(|body| messages(body, ""), &sound, cases);
}
