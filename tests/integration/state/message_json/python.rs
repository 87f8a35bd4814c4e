//! Trades messages with LangChain and OpenAI's Python SDK. `.ci/message-json` installs those and
//! runs these.

use std::{env, io::Seek, process::Command};

use serde_json::{Value, json};
use stategraph::{
    message::{Block, Message, Reasoning, VendorData},
    model::FinishReason,
};

use super::{random, read};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/message-json/peer.py");

fn python(command: &str, input: &[Value]) -> Vec<Value> {
    let python = env::var("STATEGRAPH_MESSAGES_PYTHON").expect("run `.ci/message-json`");
    let mut file = tempfile::tempfile().unwrap();
    serde_json::to_writer(&file, input).unwrap();
    file.rewind().unwrap();
    let ended = Command::new(python)
        .args([SCRIPT, command])
        .stdin(file)
        .output()
        .unwrap();
    assert!(
        ended.status.success(),
        "{}",
        String::from_utf8_lossy(&ended.stderr)
    );
    serde_json::from_slice(&ended.stdout).unwrap()
}

#[test]
#[ignore = "needs Python packages"]
fn langchains_messages_are_read_and_go_back_unchanged() {
    let samples = python("langchain-samples", &[]);
    let mut written = Vec::new();
    for sample in &samples {
        let message = read(&sample["forms"][0]);
        assert_eq!(read(&sample["forms"][1]), message);
        assert_eq!(read(&sample["forms"][2]), message);
        assert_eq!(json!(message.text()), sample["text"]);
        let calls: Vec<_> = message.tool_calls().map(|call| call.id()).collect();
        assert_eq!(json!(calls), sample["calls"]);
        assert!(message.vendor().is_empty());
        written.push(message.to_langchain());
    }
    let reloaded = python("langchain-reload", &written);
    assert_eq!(reloaded.len(), 13);
    for (forms, sample) in reloaded.iter().zip(&samples) {
        assert_eq!(forms[0], sample["forms"][0]);
        assert_eq!(forms[3], sample["forms"][0]);
    }
}

#[test]
#[ignore = "needs Python packages"]
fn claudes_reply_is_ready_to_be_sent_back() {
    let thought =
        Reasoning::new("Look it up.").with_vendor("anthropic", json!({"signature": "c2ln"}));
    let mut redacted = VendorData::default();
    redacted.insert(
        "anthropic",
        json!({"type": "redacted_thinking", "data": "aGlkZGVu"}),
    );
    // In Claude's own blocks, and in the standard ones.
    for sample in &python("langchain-samples", &[])[..2] {
        let reply = read(&sample["forms"][0]);
        assert_eq!(
            reply.blocks()[..2],
            [thought.clone().into(), Block::Vendor(redacted.clone())]
        );
        assert_eq!(
            reply.to_string(),
            r#"assistant: One moment. weather({"city":"Oslo"})"#
        );
        assert_eq!(reply.finish_reason(), Some(FinishReason::ToolCalls));
        assert_eq!(reply.model(), Some("claude-test"));
        assert_eq!(reply.response_id(), Some("msg_1"));
        assert_eq!(reply.usage().unwrap().cache_read_tokens, 20);
    }
}

#[test]
#[ignore = "needs Python packages"]
fn any_message_comes_back_equal_through_langchain() {
    let mut messages: Vec<_> = (0..1000).map(random::message).collect();
    // These go out as unknown fields, which `convert_to_messages` moves to `additional_kwargs`.
    for message in &mut messages {
        message.metadata_mut().remove("stategraph.extra");
    }
    let written: Vec<_> = messages.iter().map(Message::to_langchain).collect();
    let reloaded = python("langchain-reload", &written);
    assert_eq!(reloaded.len(), messages.len());
    for (forms, message) in reloaded.iter().zip(&messages) {
        for form in forms.as_array().unwrap() {
            assert_eq!(read(form), *message, "{form}");
        }
    }
}

#[test]
#[ignore = "needs Python packages"]
fn openais_messages_are_read_and_go_back_unchanged() {
    let samples = python("openai-samples", &[]);
    assert_eq!(samples.len(), 7);
    for mut sample in samples {
        let written = read(&sample).to_openai();
        let fields = sample.as_object_mut().unwrap();
        fields.retain(|key, value| key == "content" || !value.is_null());
        assert_eq!((written.json, written.left_out), (sample, Vec::new()));
    }
}

#[test]
#[ignore = "needs Python packages"]
fn openais_types_take_all_that_we_write() {
    let samples = python("langchain-samples", &[]);
    let imported = samples.iter().map(|sample| read(&sample["forms"][0]));
    let messages = (0..1000).map(random::message).chain(imported);
    let written: Vec<_> = messages.map(|message| message.to_openai().json).collect();
    let validated = python("openai-validate", &written);
    assert_eq!(validated.len(), written.len());
    for (validated, written) in validated.iter().zip(&written) {
        assert_eq!(validated, written);
    }
}
