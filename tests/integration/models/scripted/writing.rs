//! Writes a reply as a stream of the request's protocol, with all that the SDK's types ask for.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};
use stategraph::message::Message;

use super::reading::Asked;
use crate::models::{
    frames::{anthropic, data, openai, responses},
    rules::{self, BINDING_BETA, Claude, Gpt},
    server::Request,
};

/// What a model thinks, if the request asks to see it.
const THOUGHT: &str = "Let me see.";

pub fn stream(request: &Request, asked: &Asked, reply: &Message) -> String {
    static REPLIES: AtomicU64 = AtomicU64::new(0);
    let number = REPLIES.fetch_add(1, Ordering::Relaxed);
    assert_eq!(
        request.body["stream"], true,
        "a script's replies are streams"
    );
    match request.route() {
        "/v1/messages" => as_message(request, reply, number),
        "/v1/responses" => as_response(&request.body, asked, reply, number),
        _ => as_chunks(&request.body, reply, number),
    }
}

fn words(text: &str) -> Vec<&str> {
    text.split_inclusive(' ').collect()
}

fn pieces(arguments: &str) -> Vec<&str> {
    arguments.split_inclusive(':').collect()
}

fn has_calls(reply: &Message) -> bool {
    reply.tool_calls().next().is_some()
}

fn as_chunks(body: &Value, reply: &Message, number: u64) -> String {
    let mut deltas = vec![json!({ "role": "assistant", "content": "" })];
    deltas.extend(
        words(&reply.text())
            .iter()
            .map(|word| json!({ "content": word })),
    );
    for (index, call) in (0..).zip(reply.tool_calls()) {
        let mut opening = openai::fragment(Some(index), call.id(), call.name(), "");
        opening["tool_calls"][0]["type"] = "function".into();
        if rules::is_gemini(body) && index == 0 {
            opening["tool_calls"][0]["extra_content"] = rules::thought_signature();
        }
        deltas.push(opening);
        for piece in pieces(call.arguments()) {
            deltas.push(openai::fragment(Some(index), "", "", piece));
        }
    }
    // Gemini says `stop` after calls too.
    let reason = if has_calls(reply) && !rules::is_gemini(body) {
        "tool_calls"
    } else {
        "stop"
    };
    let choice = |delta: Value, reason: Option<&str>| json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": reason }] });
    let mut chunks: Vec<_> = deltas
        .into_iter()
        .map(|delta| choice(delta, None))
        .collect();
    chunks.push(choice(json!({}), Some(reason)));
    if body["stream_options"]["include_usage"] == true {
        let usage = json!({ "prompt_tokens": 20, "completion_tokens": 7, "total_tokens": 27 });
        chunks.push(json!({ "choices": [], "usage": usage }));
    }
    for chunk in &mut chunks {
        chunk["id"] = format!("chatcmpl-{number}").into();
        chunk["object"] = "chat.completion.chunk".into();
        chunk["created"] = 1.into();
        chunk["model"] = body["model"].clone();
    }
    chunks.into_iter().map(data).collect::<String>() + openai::DONE
}

fn as_response(body: &Value, asked: &Asked, reply: &Message, number: u64) -> String {
    let mut items = Vec::new();
    let settings = &body["reasoning"];
    if Gpt::of(body).is_some_and(|model| model.reasons(&settings["effort"])) {
        let summary = settings.get("summary").map(|_| THOUGHT);
        items.push(responses::reasoning(
            &format!("rs_{number}"),
            summary.as_slice(),
        ));
    }
    if asked.is_typed && !has_calls(reply) {
        // A client that reads both messages as one cannot parse the answer.
        let id = format!("msg_{number}_aside");
        items.push(responses::message(
            &id,
            Some("commentary"),
            &["One moment."],
        ));
    }
    if !reply.text().is_empty() {
        let phase = if has_calls(reply) {
            "commentary"
        } else {
            "final_answer"
        };
        let id = format!("msg_{number}");
        items.push(responses::message(&id, Some(phase), &words(&reply.text())));
    }
    for (at, call) in reply.tool_calls().enumerate() {
        let (mut item, events) = responses::call(call.id(), call.name(), &pieces(call.arguments()));
        item["id"] = format!("fc_{number}_{at}").into();
        items.push((item, events));
    }
    let mut response = responses::response(&items, "completed");
    response["model"] = body["model"].clone();
    responses::ending_in(&items, response)
}

fn as_message(request: &Request, reply: &Message, number: u64) -> String {
    let body = &request.body;
    let mut blocks = Vec::from_iter(thinking(body));
    if !reply.text().is_empty() {
        blocks.push(anthropic::text(&words(&reply.text())));
    }
    for call in reply.tool_calls() {
        blocks.push(anthropic::call(
            call.id(),
            call.name(),
            &pieces(call.arguments()),
        ));
    }
    let mut message = json!({
        "id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": body["model"],
        "content": [], "usage": { "input_tokens": 20, "output_tokens": 1 },
    });
    if request.header("anthropic-beta").contains(BINDING_BETA) {
        let dropped = rules::unbound_blocks(body).into_iter().map(|(path, _)| {
            json!({ "type": "thinking_dropped", "path": path, "reason": "prefix_binding_mismatch" })
        });
        message["input_transformations"] = dropped.collect();
    }
    let reason = if has_calls(reply) {
        "tool_use"
    } else {
        "end_turn"
    };
    anthropic::opening_of(message, blocks) + &anthropic::closing(reason)
}

fn thinking(body: &Value) -> Option<anthropic::Block> {
    let model = Claude::of(body)?;
    let thinks = match body["thinking"]["type"].as_str() {
        Some(mode) => ["enabled", "adaptive"].contains(&mode),
        None => model.thinks_by_default(),
    };
    let thought = if body["thinking"]["display"] == "summarized" {
        THOUGHT
    } else {
        ""
    };
    let signature = if model.binds_thinking() {
        rules::bound_signature(thought, body)
    } else {
        rules::signature(thought)
    };
    thinks.then(|| anthropic::signed_thinking(thought, &signature))
}
