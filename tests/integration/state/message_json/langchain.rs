//! LangChain's forms. `python.rs` has those that LangChain itself writes.

use serde_json::{Value, json};
use stategraph::{
    message::{Block, File, Image, Reasoning, ToolCall, Usage},
    model::FinishReason,
    prelude::*,
};

use super::{random, read};
use crate::rig::warned;

#[test]
fn any_message_comes_back_equal() {
    for seed in 0..1500 {
        let message = random::message(seed);
        let json = message.to_langchain();
        assert_eq!(
            Message::from_json(&json),
            Ok(message),
            "seed {seed}: {json}"
        );
    }
}

#[test]
fn a_reply_is_written_in_the_flat_shape() {
    let reply = Message::assistant("Adding.")
        .with_id("m")
        .with_block(ToolCall::new("1", "add", r#"{"a":2}"#))
        .with_block(ToolCall::new("2", "add", r#"{"a":3}"#).cut_off())
        .with_usage(Usage::new(5, 2))
        .with_finish_reason(FinishReason::Length)
        .with_model("tiny")
        .with_response_id("r")
        .with_metadata("topic", "sums");
    assert_eq!(
        reply.to_langchain(),
        json!({
            "type": "ai", "id": "m", "name": null, "content": "Adding.",
            "tool_calls": [{"type": "tool_call", "id": "1", "name": "add", "args": {"a": 2}}],
            "invalid_tool_calls": [{
                "type": "invalid_tool_call", "id": "2", "name": "add", "args": r#"{"a":3}"#,
                "error": "The call was cut off by the token limit.",
            }],
            "usage_metadata": {"input_tokens": 5, "output_tokens": 2, "total_tokens": 7},
            "response_metadata": {"finish_reason": "length", "model_name": "tiny", "id": "r"},
            "additional_kwargs": {"topic": "sums"},
        })
    );
}

#[test]
fn envelopes_are_opened() {
    let inner = json!({"content": "No.", "tool_call_id": "1", "status": "error", "id": "m"});
    let class = ["langchain_core", "messages", "ToolMessage"];
    for json in [
        json!({"type": "tool", "data": inner}),
        json!({"lc": 1, "type": "constructor", "id": class, "kwargs": inner}),
    ] {
        assert_eq!(read(&json), Message::tool_error("1", "No.").with_id("m"));
    }
}

#[test]
fn each_form_of_a_part_becomes_its_block_and_goes_back_as_it_came() {
    let png = || Block::from(Image::base64("image/png", "AA=="));
    let pdf = || File::base64("application/pdf", "AA==");
    let source = |kind| json!({"type": "base64", "media_type": kind, "data": "AA=="});
    let signed = |text| Reasoning::new(text).with_vendor("anthropic", json!({"signature": "s"}));
    let cases: [(Value, Block); 16] = [
        (
            json!({"type": "text", "text": "Hi", "annotations": [1]}),
            "Hi".into(),
        ),
        (json!({"type": "refusal", "refusal": "No."}), "No.".into()),
        (
            json!({"type": "text-plain", "text": "Hi", "title": "t"}),
            "Hi".into(),
        ),
        (
            json!({"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Hi"}}),
            "Hi".into(),
        ),
        (
            json!({"type": "image_url", "image_url": "u"}),
            Image::url("u").into(),
        ),
        (
            json!({"type": "input_image", "image_url": "data:image/png;base64,AA=="}),
            png(),
        ),
        (
            json!({"type": "image", "data": "AA==", "mimeType": "image/png"}),
            png(),
        ),
        (
            json!({"type": "image", "source": source("image/png")}),
            png(),
        ),
        (
            json!({"type": "document", "source": source("application/pdf"), "title": "a"}),
            pdf().with_name("a").into(),
        ),
        (
            json!({"type": "input_file", "file_data": "data:application/pdf;base64,AA=="}),
            pdf().into(),
        ),
        (
            json!({"type": "file", "source_type": "id", "id": "f"}),
            File::uploaded("f").into(),
        ),
        (
            json!({"type": "file", "url": "u", "id": "lc_1"}),
            File::url("u").into(),
        ),
        (
            json!({"type": "reasoning", "reasoning": "Hm."}),
            Reasoning::new("Hm.").into(),
        ),
        (
            json!({"type": "thinking", "thinking": "Hm.", "signature": "s"}),
            signed("Hm.").into(),
        ),
        (
            json!({"type": "thinking", "signature": "s"}),
            signed("").into(),
        ),
        (
            json!({"type": "reasoning", "reasoning": "Hm.", "extras": {"signature": "s"}}),
            signed("Hm.").into(),
        ),
    ];
    for (part, block) in cases {
        let message = read(&json!({"type": "ai", "content": [part]}));
        assert_eq!(message.blocks(), [block], "{part}");
        let written = message.to_langchain();
        assert_eq!(written["content"], json!([part]));
        assert_eq!(written["additional_kwargs"], json!({}));
        assert!(
            !json!(message.metadata()).to_string().contains("AA=="),
            "{part} is stored twice"
        );
    }
}

#[test]
fn another_providers_signature_is_not_taken_for_claudes() {
    let content = json!([{"type": "thinking", "thinking": "Hm.", "signature": "s"}]);
    let response = json!({"model_provider": "google_genai"});
    let message = read(&json!({"type": "ai", "content": content, "response_metadata": response}));
    assert_eq!(message.blocks(), [Reasoning::new("Hm.").into()]);
    assert_eq!(message.to_langchain()["content"], content);
}

#[test]
fn an_edit_on_our_side_shows_and_leaves_no_old_text_behind() {
    let part = |text| json!({"type": "text", "text": text, "id": "part-1"});
    let mut message = read(&json!({"type": "human", "content": [part("secret")], "at": 1}));
    message.blocks_mut()[0] = "[removed]".into();
    assert!(!json!(message).to_string().contains("secret"));
    assert_eq!(
        message.to_langchain()["content"],
        json!([part("[removed]")])
    );

    for blocks in [
        vec![],
        vec![Image::url("u").into()],
        vec!["a".into(), "b".into()],
    ] {
        let edited = message.clone().with_blocks(blocks);
        let written = edited.to_langchain();
        assert_eq!(written["at"], 1);
        assert_eq!(read(&written), edited);
    }
}

#[tokio::test]
async fn an_edit_to_their_list_of_calls_counts() {
    let reply =
        Message::new(Role::Assistant).with_block(ToolCall::new("1", "pay", r#"{ "a": 9 }"#));
    let mut json = reply.to_langchain();
    json["tool_calls"][0]["args"]["a"] = 1.into();
    assert_eq!(read(&json).to_string(), r#"assistant: pay({"a":1})"#);

    json["content"] = json!([{"type": "tool_use", "id": "1", "name": "pay", "input": {"a": 9}}]);
    assert_eq!(read(&json).to_string(), r#"assistant: pay({"a":1})"#);

    json["tool_calls"] = json!([]);
    let (struck, warnings) = warned(async { read(&json) }).await;
    assert_eq!(struck.tool_calls().count(), 0);
    assert_eq!(struck.to_langchain()["content"], json["content"]);
    assert!(warnings.contains("will not run"), "{warnings}");

    json.as_object_mut()
        .unwrap()
        .retain(|key, _| !key.ends_with("tool_calls"));
    assert_eq!(read(&json).tool_calls().count(), 1);
}

#[test]
fn an_invalid_call_never_parses() {
    for args in [json!("{}"), json!("{"), Value::Null] {
        let calls = json!([{
            "type": "invalid_tool_call", "id": "1", "name": "pay", "args": args, "error": "Bad.",
        }]);
        let message = read(&json!({"type": "ai", "content": "", "invalid_tool_calls": calls}));
        let call = message.tool_calls().next().unwrap();
        assert!(call.parse_arguments::<Value>().is_err());
        assert_eq!(message.to_langchain()["invalid_tool_calls"], calls);
    }
}

#[test]
fn calls_are_found_where_early_versions_had_them() {
    let calls = json!([{"id": "1", "function": {"name": "add", "arguments": "{}"}}]);
    let json = json!({"type": "ai", "content": "", "additional_kwargs": {"tool_calls": calls}});
    assert_eq!(read(&json).to_string(), "assistant: add({})");
}
