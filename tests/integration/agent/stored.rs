//! The names and shapes that messages and agents store. A later release must still read each of
//! them.

use serde_json::{Value, json};
use stategraph::{
    agent::{ModelCallLimit, ToolCallLimit},
    message::{Block, Image, Reasoning, ToolCall, Usage, VendorData},
    model::ScriptedModel,
    prelude::*,
};

use super::rig::*;

#[test]
fn a_message_has_this_form_and_keeps_fields_that_it_does_not_know() {
    let mut usage = Usage::new(9, 4);
    let mut vendor = VendorData::default();
    (
        usage.cache_read_tokens,
        usage.cache_write_tokens,
        usage.reasoning_tokens,
    ) = (3, 2, 1);
    vendor.insert("acme", 1);
    let reply = Message::assistant("Look.")
        .with_block(Image::url("https://example.com/a.png"))
        .with_block(Image::base64("image/png", "AA=="))
        .with_block(Reasoning::new("Hm.").with_vendor("acme", "signed"))
        .with_block(
            ToolCall::new("c", "f", "{")
                .cut_off()
                .with_vendor("acme", 2),
        )
        .with_block(Block::Vendor(vendor))
        .with_id("m")
        .with_name("bob")
        .with_usage(usage)
        .with_metadata("own", true)
        .with_vendor("acme", 3);
    let ops = [
        reply.into(),
        Message::tool_error("c", "No.").into(),
        MessageOp::remove("m"),
        MessageOp::RemoveAll,
    ];
    let mut stored = json!([
        { "put": {
            "id": "m",
            "role": "assistant",
            "content": [
                { "text": "Look." },
                { "image": { "url": "https://example.com/a.png" } },
                { "image": { "base64": { "media_type": "image/png", "data": "AA==" } } },
                { "reasoning": { "text": "Hm.", "vendor": { "acme": "signed" } } },
                { "tool_call": { "id": "c", "name": "f", "arguments": "{", "cut_off": true, "vendor": { "acme": 2 } } },
                { "vendor": { "acme": 1 } },
            ],
            "name": "bob",
            "usage": {
                "input_tokens": 9, "output_tokens": 4,
                "cache_read_tokens": 3, "cache_write_tokens": 2, "reasoning_tokens": 1,
            },
            "metadata": { "own": true },
            "vendor": { "acme": 3 },
        } },
        { "put": { "role": "tool", "content": "No.", "tool_call_id": "c", "is_error": true } },
        { "remove": "m" },
        "remove_all",
    ]);
    assert_eq!(json!(ops), stored);

    for part in [
        "",
        "/usage",
        "/content/1/image",
        "/content/3/reasoning",
        "/content/4/tool_call",
    ] {
        stored[0]["put"].pointer_mut(part).unwrap()["later"] = 1.into();
    }
    let read = serde_json::from_value::<Vec<MessageOp>>(stored).unwrap();
    assert_eq!(read[1..], ops[1..]);
    let mut message = read[0].message().unwrap().clone();
    let kept =
        ["stategraph.extra", "stategraph.parts"].map(|key| message.metadata_mut().remove(key));
    assert_eq!(json!(kept).to_string().matches("later").count(), 5);
    assert_eq!(Some(&message), ops[0].message());
}

#[tokio::test]
async fn an_agent_leaves_these_marks_and_asks_this_question() {
    let model = ScriptedModel::new()
        .reply(calls(&[("unknown", "{}")]))
        .reply(mail_to("a"));
    let agent = builder(
        &model,
        tools![mail].into_iter().map(Tool::ends_run).collect(),
    )
    .middleware(ModelCallLimit::per_run(9))
    .middleware(ToolCallLimit::per_run(9))
    .middleware(ToolCallLimit::per_run(9).only(["mail"]))
    .middleware(Approval::of(["mail"]));
    let (thread, _) = thread(agent.build().unwrap());
    let pause = thread.invoke(say("go")).await.unwrap().paused().unwrap();
    let question = json!({
        "tool_call_id": "c0",
        "name": "mail",
        "arguments": { "to": "a" },
        "description": r#"Run `mail` with {"to":"a"}?"#,
        "allowed_decisions": ["approve", "edit", "reject", "respond"],
    });
    let asked = &pause.questions()[0];
    assert_eq!(
        (asked.name(), asked.to_json().unwrap()),
        ("stategraph.tool_approval", question)
    );

    let approval = pause
        .question::<ToolApproval>()
        .unwrap()
        .answer(Decision::Approve);
    let chat = thread.answer(approval).await.unwrap().done().unwrap();
    let count = |calls: u8| json!({ "run": calls, "thread": calls });
    let counts =
        |all, mail| json!({ "model": count(all), "tools": count(all), "tools:mail": count(mail) });
    let expected = json!([
        {},
        { "stategraph.call_counts": counts(1, 0) },
        { "stategraph.invalid_call": true },
        { "stategraph.call_counts": counts(2, 1), "stategraph.invalid_rounds": 1 },
        { "stategraph.ends_run": true },
    ]);
    assert_eq!(
        chat.messages
            .iter()
            .map(|message| json!(message.metadata()))
            .collect::<Value>(),
        expected
    );
}
