//! The providers' streams, written out.

use serde_json::{Value, json};

use super::server::{Play, Wire};

/// A finished reply of plain text.
pub fn saying(wire: Wire, text: &str) -> Play {
    let words = text.split_inclusive(' ');
    Play::stream(match wire {
        Wire::OpenAi => openai::stream(words.map(|word| json!({ "content": word })), "stop"),
        Wire::Anthropic => {
            anthropic::stream([anthropic::text(&words.collect::<Vec<_>>())], "end_turn")
        }
    })
}

pub fn data(event: Value) -> String {
    format!("data: {event}\n\n")
}

pub mod openai {
    use super::*;

    pub const DONE: &str = "data: [DONE]\n\n";

    pub fn delta(delta: Value) -> String {
        data(json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": null }] }))
    }

    pub fn finish(reason: &str) -> String {
        data(json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] }))
    }

    pub fn stream(deltas: impl IntoIterator<Item = Value>, reason: &str) -> String {
        let usage = json!({
            "prompt_tokens": 20, "completion_tokens": 7,
            "prompt_tokens_details": { "cached_tokens": 8 }, "completion_tokens_details": { "reasoning_tokens": 3 },
        });
        let deltas: String = [json!({ "role": "assistant", "content": "" })]
            .into_iter()
            .chain(deltas)
            .map(delta)
            .collect();
        format!(
            "{deltas}{}{}{DONE}",
            finish(reason),
            data(json!({ "choices": [], "usage": usage }))
        )
    }

    /// A delta with one fragment of a call. What is `None` or empty is left out.
    pub fn fragment(index: Option<u32>, id: &str, name: &str, arguments: &str) -> Value {
        let mut call = json!({ "function": { "arguments": arguments } });
        if let Some(index) = index {
            call["index"] = index.into();
        }
        if !id.is_empty() {
            call["id"] = id.into();
        }
        if !name.is_empty() {
            call["function"]["name"] = name.into();
        }
        json!({ "tool_calls": [call] })
    }
}

pub mod anthropic {
    use super::*;
    use crate::models::rules::signature;

    /// The start of a block, and its deltas.
    pub type Block = (Value, Vec<Value>);

    pub fn event(event: Value) -> String {
        format!(
            "event: {}\n{}",
            event["type"].as_str().unwrap(),
            data(event.clone())
        )
    }

    pub fn text(pieces: &[&str]) -> Block {
        let deltas = pieces
            .iter()
            .map(|piece| json!({ "type": "text_delta", "text": piece }));
        (json!({ "type": "text", "text": "" }), deltas.collect())
    }

    pub fn thinking(text: &str) -> Block {
        signed_thinking(text, &signature(text))
    }

    pub fn signed_thinking(text: &str, signature: &str) -> Block {
        let deltas = vec![
            json!({ "type": "thinking_delta", "thinking": text }),
            json!({ "type": "signature_delta", "signature": signature }),
        ];
        (
            json!({ "type": "thinking", "thinking": "", "signature": "" }),
            deltas,
        )
    }

    pub fn call(id: &str, name: &str, pieces: &[&str]) -> Block {
        let deltas = pieces
            .iter()
            .map(|piece| json!({ "type": "input_json_delta", "partial_json": piece }));
        (
            json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
            deltas.collect(),
        )
    }

    /// All but the events that end the message.
    pub fn opening(blocks: impl IntoIterator<Item = Block>) -> String {
        let usage = json!({
            "input_tokens": 10, "cache_read_input_tokens": 8, "cache_creation_input_tokens": 2, "output_tokens": 1,
        });
        opening_of(json!({ "id": "msg_1", "usage": usage }), blocks)
    }

    pub fn opening_of(message: Value, blocks: impl IntoIterator<Item = Block>) -> String {
        let mut events = vec![json!({ "type": "message_start", "message": message })];
        for (index, (start, deltas)) in blocks.into_iter().enumerate() {
            events.push(
                json!({ "type": "content_block_start", "index": index, "content_block": start }),
            );
            events.push(json!({ "type": "ping" }));
            events.extend(deltas.iter().map(
                |delta| json!({ "type": "content_block_delta", "index": index, "delta": delta }),
            ));
            events.push(json!({ "type": "content_block_stop", "index": index }));
        }
        events.into_iter().map(event).collect()
    }

    pub fn stream(blocks: impl IntoIterator<Item = Block>, reason: &str) -> String {
        opening(blocks) + &closing(reason)
    }

    /// The events that end the message.
    pub fn closing(reason: &str) -> String {
        let usage = json!({ "input_tokens": null, "output_tokens": 7 });
        let delta = event(
            json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": usage }),
        );
        delta + &event(json!({ "type": "message_stop" }))
    }
}

pub mod responses {
    use super::*;
    use crate::models::rules::ciphertext;

    /// An item of the output as it is when done, and the events between its start and its end.
    /// Those get their `output_index` and `item_id` from [`events`].
    pub type Item = (Value, Vec<Value>);

    /// One event. It is numbered 0 unless it has a number.
    pub fn event(mut event: Value) -> String {
        if event["sequence_number"].is_null() {
            event["sequence_number"] = 0.into();
        }
        anthropic::event(event)
    }

    /// A message with the phase `final_answer`.
    pub fn text(pieces: &[&str]) -> Item {
        message("msg_1", Some("final_answer"), pieces)
    }

    pub fn message(id: &str, phase: Option<&str>, pieces: &[&str]) -> Item {
        let part = |text: &str| json!({ "type": "output_text", "text": text, "annotations": [] });
        let whole = pieces.concat();
        let deltas = pieces.iter().map(
            |piece| json!({ "type": "response.output_text.delta", "delta": piece, "logprobs": [] }),
        );
        let done = json!({ "type": "response.output_text.done", "text": whole, "logprobs": [] });
        let (mut item, events) = one_part(id, part(""), deltas.chain([done]), part(&whole));
        if let Some(phase) = phase {
            item["phase"] = phase.into();
        }
        (item, events)
    }

    pub fn refusal(pieces: &[&str]) -> Item {
        let part = |text: &str| json!({ "type": "refusal", "refusal": text });
        let whole = pieces.concat();
        let deltas = pieces
            .iter()
            .map(|piece| json!({ "type": "response.refusal.delta", "delta": piece }));
        let done = json!({ "type": "response.refusal.done", "refusal": whole });
        one_part("msg_1", part(""), deltas.chain([done]), part(&whole))
    }

    fn one_part(id: &str, empty: Value, inner: impl Iterator<Item = Value>, whole: Value) -> Item {
        let mut events = vec![json!({ "type": "response.content_part.added", "part": empty })];
        events.extend(inner);
        events.push(json!({ "type": "response.content_part.done", "part": whole }));
        for event in &mut events {
            event["content_index"] = 0.into();
        }
        let item = json!({
            "type": "message", "id": id, "role": "assistant", "status": "completed", "content": [whole],
        });
        (item, events)
    }

    /// Reasoning with these parts of a summary, and the ciphertext that the server takes for `id`.
    pub fn reasoning(id: &str, summary: &[&str]) -> Item {
        let part = |text: &str| json!({ "type": "summary_text", "text": text });
        let mut events = Vec::new();
        for (at, text) in summary.iter().enumerate() {
            events.extend([
                json!({ "type": "response.reasoning_summary_part.added", "summary_index": at, "part": part("") }),
                json!({ "type": "response.reasoning_summary_text.delta", "summary_index": at, "delta": text }),
                json!({ "type": "response.reasoning_summary_text.done", "summary_index": at, "text": text }),
                json!({ "type": "response.reasoning_summary_part.done", "summary_index": at, "part": part(text) }),
            ]);
        }
        let summary: Vec<_> = summary.iter().map(|text| part(text)).collect();
        let item = json!({
            "type": "reasoning", "id": id, "summary": summary, "encrypted_content": ciphertext(id),
        });
        (item, events)
    }

    /// A call whose item has the id `fc_{call_id}`.
    pub fn call(call_id: &str, name: &str, pieces: &[&str]) -> Item {
        let arguments = pieces.concat();
        let deltas = pieces.iter().map(
            |piece| json!({ "type": "response.function_call_arguments.delta", "delta": piece }),
        );
        let done =
            json!({ "type": "response.function_call_arguments.done", "arguments": arguments });
        let item = json!({
            "type": "function_call", "id": format!("fc_{call_id}"), "call_id": call_id, "name": name,
            "arguments": arguments, "status": "completed",
        });
        (item, deltas.chain([done]).collect())
    }

    /// The same item, interrupted by the token limit.
    pub fn cut_off((mut item, events): Item) -> Item {
        item["status"] = "incomplete".into();
        (item, events)
    }

    /// An item as `response.output_item.added` shows it, where a ciphertext is still partial.
    fn begun(item: &Value) -> Value {
        let mut item = item.clone();
        for (field, start) in [
            ("status", json!("in_progress")),
            ("content", json!([])),
            ("summary", json!([])),
            ("arguments", json!("")),
            ("encrypted_content", json!("gAAAA")),
        ] {
            if let Some(value) = item.get_mut(field) {
                *value = start;
            }
        }
        item
    }

    /// A response, which is also the body of a reply that is not streamed.
    pub fn response(items: &[Item], status: &str) -> Value {
        let output: Vec<_> = items.iter().map(|(item, _)| item).collect();
        let usage = (status != "in_progress").then(|| {
            json!({
                "input_tokens": 20, "input_tokens_details": { "cached_tokens": 8, "cache_write_tokens": 2 },
                "output_tokens": 7, "output_tokens_details": { "reasoning_tokens": 3 }, "total_tokens": 27,
            })
        });
        json!({
            "id": "resp_1", "object": "response", "created_at": 1, "model": "test", "status": status,
            "error": null, "incomplete_details": null, "output": output, "usage": usage,
            "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
        })
    }

    /// All but the event that ends the response.
    pub fn events(items: &[Item]) -> Vec<Value> {
        let mut events =
            vec![json!({ "type": "response.created", "response": response(&[], "in_progress") })];
        for (index, (item, inner)) in items.iter().enumerate() {
            events.push(
                json!({ "type": "response.output_item.added", "output_index": index, "item": begun(item) }),
            );
            for mut event in inner.iter().cloned() {
                event["output_index"] = index.into();
                event["item_id"] = item["id"].clone();
                events.push(event);
            }
            events.push(
                json!({ "type": "response.output_item.done", "output_index": index, "item": item }),
            );
        }
        events
    }

    fn numbered(events: Vec<Value>) -> String {
        let events = events.into_iter().enumerate();
        events
            .map(|(number, mut unnumbered)| {
                unnumbered["sequence_number"] = number.into();
                event(unnumbered)
            })
            .collect()
    }

    /// A stream that has not ended.
    pub fn opening(items: impl IntoIterator<Item = Item>) -> String {
        numbered(events(&Vec::from_iter(items)))
    }

    /// A stream that ends with `response`, in the event that is named after its status.
    pub fn ending_in(items: &[Item], response: Value) -> String {
        let kind = format!("response.{}", response["status"].as_str().unwrap());
        let mut events = events(items);
        events.push(json!({ "type": kind, "response": response }));
        numbered(events)
    }

    pub fn stream(items: impl IntoIterator<Item = Item>) -> String {
        let items = Vec::from_iter(items);
        ending_in(&items, response(&items, "completed"))
    }

    /// `reason` is `max_output_tokens` or `content_filter`, say.
    pub fn incomplete(items: impl IntoIterator<Item = Item>, reason: &str) -> String {
        let items = Vec::from_iter(items);
        let mut response = response(&items, "incomplete");
        response["incomplete_details"] = json!({ "reason": reason });
        ending_in(&items, response)
    }

    pub fn failed(items: impl IntoIterator<Item = Item>, code: &str, message: &str) -> String {
        let items = Vec::from_iter(items);
        let mut response = response(&items, "failed");
        response["error"] = json!({ "code": code, "message": message });
        ending_in(&items, response)
    }

    /// The event `error`, which has its code at the top.
    pub fn error(code: &str, message: &str) -> String {
        event(json!({ "type": "error", "code": code, "message": message, "param": null }))
    }
}
