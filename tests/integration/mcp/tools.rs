//! Listing and calling, the same over every transport.

use std::time::Duration;

use serde_json::json;
use stategraph::{
    agent::Review,
    mcp::Mcp,
    message::{Block, Image, ToolCall},
    model::ScriptedModel,
    prelude::*,
};

use super::{Listening, SERVER, assert_fails, text_of};

/// Over stdio, and over HTTP with JSON and with event streams.
async fn on_each_transport(timeout: Duration, test: impl AsyncFn(Mcp)) {
    test(
        Mcp::stdio(SERVER)
            .name_prefix("our_")
            .timeout(timeout)
            .connect()
            .await
            .unwrap(),
    )
    .await;
    for path in ["/mcp", "/events"] {
        let server = Listening::ours();
        test(
            Mcp::http(server.url(path))
                .name_prefix("our_")
                .timeout(timeout)
                .connect()
                .await
                .unwrap(),
        )
        .await;
    }
}

const PATIENT: Duration = Duration::from_mins(1);

#[tokio::test]
async fn tools_are_listed_across_pages_with_their_schemas() {
    on_each_transport(PATIENT, async |server| {
        let tools: Vec<Tool> = server.tools().await.unwrap();
        let names: Vec<_> = tools.iter().map(|tool| tool.spec().name()).collect();
        assert_eq!(
            names,
            ["our_math.add", "our_reply", "our_refuse", "our_meet"]
        );
        assert_eq!(tools[0].spec().description(), "Adds two numbers.");
        assert_eq!(
            tools[0].spec().parameters()["properties"]["b"],
            json!({"type": "integer"})
        );
        assert_eq!(
            *tools[1].spec().parameters(),
            json!({"type": "object", "properties": {}})
        );
        assert_eq!(server.instructions(), Some("Add with care."));
    })
    .await;
}

#[tokio::test]
async fn an_agent_calls_tools_at_once_and_gets_failures_as_error_results() {
    on_each_transport(PATIENT, async |server| {
        let failure =
            json!({"isError": true, "content": [{"type": "text", "text": "out of stock"}]});
        let calls = [
            ToolCall::new("1", "our_math.add", json!({"a": 2, "b": 3})),
            ToolCall::new("2", "our_meet", json!({"as": 1})),
            ToolCall::new("3", "our_meet", json!({"as": 2})),
            ToolCall::new("4", "our_reply", failure),
            ToolCall::new("5", "our_refuse", json!({"reason": 7})),
        ];
        let asking = Message::new(Role::Assistant).with_blocks(calls.map(Block::from));
        let model = ScriptedModel::new().reply(asking).reply("Done.");
        let agent = create_agent(model)
            .tools(server.tools().await.unwrap())
            .build()
            .unwrap();
        drop(server);

        let chat = agent
            .invoke(MessagesState::update().messages(Message::user("Go")))
            .await
            .unwrap();
        let results = &chat.messages[2..7];
        assert_eq!(
            results.iter().map(Message::is_error).collect::<Vec<_>>(),
            [false, false, false, true, true]
        );
        assert_eq!(
            results[..4].iter().map(Message::text).collect::<Vec<_>>(),
            ["5", "1", "2", "out of stock"]
        );
        assert!(
            results[4]
                .text()
                .contains("refused the call of `refuse`: not with 7"),
            "{:?}",
            results[4]
        );
        assert_eq!(chat.messages[7].text(), "Done.");
    })
    .await;
}

#[tokio::test]
async fn a_call_that_outlasts_its_timeout_fails() {
    on_each_transport(Duration::from_millis(50), async |server| {
        assert_fails(
            server.call("hang", json!({})).await,
            "did not finish the call of `hang` within 50ms",
        );
    })
    .await;
}

#[tokio::test]
async fn a_dropped_call_is_cancelled_on_the_server() {
    on_each_transport(PATIENT, async |server| {
        tokio::select! {
            biased;
            answer = server.call("hang", json!({})) => panic!("{answer:?}"),
            // Sent second, so its answer shows that the first is under way.
            _ = server.call("pid", json!({})) => {}
        }
        assert_eq!(text_of(&server, "await_cancellation", json!({})).await, "1");
    })
    .await;
}

#[tokio::test]
async fn every_kind_of_content_becomes_text_or_an_image_that_providers_take() {
    let server = Mcp::stdio(SERVER).connect().await.unwrap();
    let content = json!([
        {"type": "text", "text": "a\0b"},
        {"type": "resource", "resource": {"uri": "file:///a", "text": "inside"}},
        {"type": "image", "mimeType": "image/png", "data": "AAAA"},
        {"type": "image", "mimeType": "image/svg+xml", "data": "AAAA"},
        {"type": "audio", "mimeType": "audio/wav", "data": "AAAA"},
        {"type": "resource_link", "uri": "file:///b", "name": "b"},
        {"type": "resource", "resource": {"uri": "file:///c", "mimeType": "image/jpeg", "blob": "BBBB"}},
    ]);
    let mut output = server
        .call(
            "reply",
            json!({"content": content, "structuredContent": {"n": 1}}),
        )
        .await
        .unwrap();
    let expected: [Block; 5] = [
        "a\0b\ninside".into(),
        Image::base64("image/png", "AAAA").into(),
        "[image/svg+xml content left out]\n[audio/wav content left out]\n[b](file:///b)".into(),
        Image::base64("image/jpeg", "BBBB").into(),
        r#"{"n":1}"#.into(),
    ];
    assert_eq!(*output.blocks_mut(), expected);
    assert_eq!(
        text_of(
            &server,
            "reply",
            json!({"content": [], "structuredContent": {"n": 1}})
        )
        .await,
        r#"{"n":1}"#
    );
    assert_eq!(text_of(&server, "reply", json!({"content": []})).await, "");
}

#[tokio::test]
async fn a_malformed_or_huge_answer_fails_only_its_call() {
    let server = Mcp::stdio(SERVER).connect().await.unwrap();
    assert_fails(
        server.call("reply", json!({"content": 7})).await,
        "failed the call of `reply`",
    );
    assert_fails(server.call("flood", json!({})).await, "ask for less");
    assert_fails(
        server.call("math.add", json!([1, 2])).await,
        "as a JSON object",
    );
    assert_eq!(
        text_of(&server, "math.add", json!({"a": 1, "b": 2})).await,
        "3"
    );
}

#[tokio::test]
async fn two_tools_of_one_name_are_refused() {
    let server = Mcp::stdio(SERVER).arg("twins").connect().await.unwrap();
    assert_fails(
        server.tools::<MessagesState, ()>().await,
        "two tools named `math.add`",
    );
}

#[tokio::test]
async fn hints_get_their_defaults_and_reach_approval() {
    let server = Mcp::stdio(SERVER).connect().await.unwrap();
    let tools: Vec<Tool> = server.tools().await.unwrap();
    let hints = |at: usize| json!(tools[at].spec().annotations());
    assert_eq!(
        hints(0),
        json!({
            "title": "Sum", "readOnlyHint": true, "destructiveHint": false,
            "idempotentHint": false, "openWorldHint": false,
        })
    );
    assert_eq!(
        hints(1),
        json!({
            "readOnlyHint": false, "destructiveHint": true,
            "idempotentHint": false, "openWorldHint": true,
        })
    );

    let names = ["math.add", "reply", "refuse", "meet", "meet"];
    let calls = names
        .iter()
        .zip(1..)
        .map(|(name, id)| ToolCall::new(format!("c{id}"), *name, "{}").into());
    let model = ScriptedModel::new().reply(Message::new(Role::Assistant).with_blocks(calls));
    let approval = Approval::of([Review::destructive()]);
    let agent = create_agent(model)
        .tools(tools)
        .middleware(approval)
        .build()
        .unwrap();
    let thread = agent.with_checkpointer(Memory::new()).thread("t");
    let pause = thread
        .invoke(Message::user("Go"))
        .await
        .unwrap()
        .paused()
        .unwrap();
    let asked: Vec<_> = pause
        .questions()
        .iter()
        .map(|question| question.parse::<ToolApproval>().unwrap())
        .collect();
    let mut asked: Vec<_> = asked.iter().map(|question| question.tool_name()).collect();
    asked.sort_unstable();
    assert_eq!(asked, ["refuse", "reply"]);
}
