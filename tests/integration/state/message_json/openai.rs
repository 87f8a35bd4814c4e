//! The messages of OpenAI's Chat Completions.

use serde_json::json;
use stategraph::{
    message::{Block, File, Image, Reasoning, ToolCall, Usage},
    prelude::*,
};

use super::{random, read};

#[test]
fn calls_beside_empty_or_null_content_are_kept() {
    let call =
        json!({"id": "1", "type": "function", "function": {"name": "add", "arguments": "{ }"}});
    let expected = Message::new(Role::Assistant).with_block(ToolCall::new("1", "add", "{ }"));
    for content in [json!(""), json!(null), json!([])] {
        let json = json!({"role": "assistant", "content": content, "tool_calls": [call]});
        assert_eq!(read(&json), expected);
    }
}

#[test]
fn typed_parts_and_the_developer_role_are_read() {
    let parts = json!([
        {"type": "text", "text": "Look."},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}},
        {"type": "file", "file": {"file_id": "f", "filename": "a.pdf"}},
    ]);
    let expected = Message::user("Look.")
        .with_block(Image::base64("image/png", "AA=="))
        .with_block(File::uploaded("f").with_name("a.pdf"));
    assert_eq!(read(&json!({"role": "user", "content": parts})), expected);
    let developer = read(&json!({"role": "developer", "content": "Be brief."}));
    assert_eq!(developer.to_string(), "system: Be brief.");
}

#[test]
fn all_that_a_request_may_hold_goes_back_as_it_came() {
    let breakpoint = json!({"mode": "explicit"});
    let messages = [
        json!({"role": "developer", "content": "Be brief.", "name": "ops"}),
        json!({"role": "user", "content": [
            {"type": "text", "text": "Look.", "prompt_cache_breakpoint": breakpoint},
            {"type": "image_url", "image_url": {"url": "https://example.com/a", "detail": "low"}},
            {"type": "input_audio", "input_audio": {"data": "AA==", "format": "wav"}},
            {"type": "file", "file": {"file_data": "data:application/pdf;base64,AA=="}},
            {"type": "file", "file": {"file_data": "AA==", "filename": "bare.pdf"}},
        ]}),
        json!({"role": "assistant", "content": null, "tool_calls": [
            {"id": "1", "type": "function", "function": {"name": "add", "arguments": "{\"a\": "}},
            {"id": "2", "type": "custom", "custom": {"name": "shell", "input": "ls"}},
        ]}),
        json!({"role": "tool", "tool_call_id": "1", "content": "3"}),
        json!({"role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]}),
        json!({"role": "assistant", "content": null, "refusal": "No.", "audio": {"id": "a"}}),
        json!({"role": "assistant", "content": null, "function_call": {"name": "f", "arguments": ""}}),
    ];
    for json in messages {
        let written = read(&json).to_openai();
        assert_eq!((written.json, written.left_out), (json, Vec::new()));
    }
}

#[test]
fn other_servers_fields_are_kept_but_not_written() {
    let function = json!({"name": "add", "arguments": "{}"});
    let message = read(&json!({
        "role": "assistant",
        "content": [{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}],
        "reasoning_content": "Hm.",
        "tool_calls": [{"id": "1", "type": "function", "function": function, "extra_content": 5}],
    }));
    assert_eq!(
        message.metadata()["stategraph.parts"][1]["fields"]["extra_content"],
        5
    );
    let written = message.to_openai();
    let calls = json!([{"id": "1", "type": "function", "function": function}]);
    assert_eq!(
        written.json,
        json!({"role": "assistant", "content": "Hi", "tool_calls": calls})
    );
    assert_eq!(
        written.left_out,
        [
            "metadata.stategraph.extra.reasoning_content",
            "content[0].extra",
            "content[1].extra"
        ]
    );
}

#[test]
fn what_has_no_place_is_named() {
    let call = ToolCall::new("1", "add", "{")
        .cut_off()
        .with_vendor("acme", 1);
    let reply = Message::new(Role::Assistant)
        .with_blocks([Reasoning::new("Hm.").into(), call.into(), "Done.".into()])
        .with_id("m")
        .with_usage(Usage::new(1, 2))
        .with_vendor("acme", 2)
        .with_metadata("topic", "sums");
    assert_eq!(
        reply.to_openai().left_out.join(" "),
        "id usage vendor metadata.topic content[0] content[1].cut_off content[1].vendor content[2].place"
    );
    let result = Message::tool_error("1", "No.")
        .with_name("add")
        .with_block(Image::url("u"));
    assert_eq!(
        result.to_openai().left_out,
        ["name", "is_error", "content[1]"]
    );
    let question = Message::user("Read.").with_block(File::url("u"));
    assert_eq!(question.to_openai().left_out, ["content[1]"]);
}

#[test]
fn a_message_with_nothing_left_out_comes_back_equal() {
    // This form cannot tell these from their neighbours: no content and empty text, no call id and
    // an empty one, a picture's bytes and a data URL.
    let plain = |message: &Message| {
        let mut json = json!(message.clone().with_blocks([]));
        json["tool_call_id"] = message.tool_call_id().unwrap_or_default().into();
        let blocks = message
            .blocks()
            .iter()
            .filter(|block| **block != Block::from(""));
        let data_url = Block::from(Image::url("data:image/png;base64,AA=="));
        let bytes = Block::from(Image::base64("image/png", "AA=="));
        json["content"] = blocks
            .map(|block| json!(if *block == data_url { &bytes } else { block }))
            .collect();
        json
    };
    let mut whole = 0;
    for seed in 0..10_000 {
        let message = random::message(seed);
        let written = message.to_openai();
        if written.left_out.is_empty() {
            whole += 1;
            assert_eq!(plain(&read(&written.json)), plain(&message), "seed {seed}");
        }
    }
    assert!(whole > 100, "only {whole} were whole");
}
