//! Calls to models and tools.

use serde_json::{Value, json};
use stategraph::{
    message::{Image, ToolCall, Usage},
    model::{OpenAi, ScriptedModel},
    prelude::*,
};
use tracing::info_span;

use super::{
    DONE, ENDING, PAUSED, failed,
    recorder::{Spans, record, record_with},
};
use crate::models::{
    frames::saying,
    server::{KEY, Play, Server, WIRES, Wire},
};

/// Looks a word up, on a thread that may block.
#[tool]
fn look_up(word: &str) -> Result<String, NodeError> {
    let _own = info_span!("own").entered();
    match word {
        "private-error" => Err("private failure".into()),
        "private-panic" => panic!("private panic"),
        _ => Ok("private result".into()),
    }
}

async fn converse(arguments: &[Value]) {
    let calls = arguments
        .iter()
        .zip(1..)
        .map(|(args, id)| ToolCall::new(format!("c{id}"), "look_up", args).into());
    let model = ScriptedModel::new()
        .reply(Message::new(Role::Assistant).with_blocks(calls))
        .reply("private reply");
    let agent = create_agent(model)
        .system_prompt("private rules")
        .tools(tools![look_up])
        .build()
        .unwrap();
    let asking = Message::user("private question")
        .with_block(Image::url("https://example.com/a?signature=abc"));
    agent
        .invoke(MessagesState::update().messages(asking))
        .await
        .unwrap();
}

fn mixed_calls(content: bool) -> Spans {
    let arguments = [
        json!("private-word"),
        json!("private-error"),
        json!("private-panic"),
        json!(["private"]),
    ];
    record_with(
        "trace",
        content,
        converse(&arguments.map(|word| json!({ "word": word }))),
    )
}

#[test]
fn parallel_tools_are_under_their_node_and_say_how_they_ended() {
    let spans = mixed_calls(false);
    let run = "invoke_workflow Agent > step";
    assert_eq!(
        spans.paths("chat"),
        vec![format!("{run} > node model > chat scripted"); 2]
    );
    assert_eq!(
        spans.paths("own"),
        vec![format!("{run} > node tools > execute_tool look_up > own"); 3]
    );
    let mut tools = spans.named("execute_tool");
    tools.sort_by_key(|span| span.get(["gen_ai.tool.call.id"]));
    let endings: Vec<_> = tools.iter().map(|span| span.get(ENDING)).collect();
    assert_eq!(
        endings,
        [DONE, failed("Node"), failed("Panic"), failed("InvalidCall")]
    );
    assert_eq!(
        tools[0].get(["gen_ai.operation.name", "gen_ai.tool.name"]),
        ["execute_tool", "look_up"]
    );
    assert!(!spans.mention("private"), "{spans:#?}");
}

#[test]
fn content_comes_on_request() {
    let spans = mixed_calls(true);
    let json = |call: usize, field| {
        serde_json::from_str::<Value>(spans.named("chat")[call].get([field])[0]).unwrap()
    };
    let text = |text| json!({ "type": "text", "content": text });
    assert_eq!(
        json(0, "gen_ai.system_instructions"),
        json!([text("private rules")])
    );
    assert_eq!(
        json(0, "gen_ai.response.finish_reasons"),
        json!(["tool_call"])
    );
    let definitions = json(0, "gen_ai.tool.definitions");
    assert_eq!(definitions[0]["type"], "function");
    assert_eq!(definitions[0]["name"], "look_up");
    assert_eq!(definitions[0]["parameters"]["required"], json!(["word"]));
    let input = json(1, "gen_ai.input.messages");
    assert_eq!(
        input[0],
        json!({ "role": "user", "parts": [text("private question"), { "type": "image" }] })
    );
    let call = json!({ "type": "tool_call", "id": "c1", "name": "look_up", "arguments": { "word": "private-word" } });
    assert_eq!(input[1]["parts"][0], call);
    let result = json!({ "type": "tool_call_response", "id": "c1", "response": "private result" });
    assert_eq!(input[2], json!({ "role": "tool", "parts": [result] }));
    let reply =
        json!({ "role": "assistant", "parts": [text("private reply")], "finish_reason": "stop" });
    assert_eq!(json(1, "gen_ai.output.messages"), json!([reply]));

    let tool = |id| {
        spans
            .0
            .iter()
            .find(|span| span.get(["gen_ai.tool.call.id"]) == [id])
            .unwrap()
    };
    let content = tool("c1").get(["gen_ai.tool.call.arguments", "gen_ai.tool.call.result"]);
    assert_eq!(content, [r#"{"word":"private-word"}"#, "private result"]);
    assert_eq!(
        tool("c2").get(["otel.status_description"]),
        ["private failure"]
    );
}

#[test]
fn a_call_that_waits_for_approval_is_no_error_and_has_not_run() {
    let spans = record(async {
        let model =
            ScriptedModel::new().reply(ToolCall::new("1", "look_up", json!({ "word": "a" })));
        let agent = create_agent(model)
            .tools(tools![look_up])
            .middleware(Approval::of(["look_up"]))
            .build()
            .unwrap();
        let thread = agent.with_checkpointer(Memory::new()).thread("t");
        thread
            .invoke(MessagesState::update().messages(Message::user("Hi")))
            .await
            .unwrap()
            .paused()
            .unwrap();
    });
    assert_eq!(spans.named("run")[0].get(ENDING), PAUSED);
    assert_eq!(spans.named("node").last().unwrap().get(ENDING), PAUSED);
    assert!(spans.named("execute_tool").is_empty() && !spans.mention("ERROR"));
}

#[test]
fn a_client_records_its_request_and_the_usage() {
    for (wire, provider, max_tokens) in [
        (Wire::OpenAi, "openai", ""),
        (Wire::Anthropic, "anthropic", "8192"),
    ] {
        let mut reply = None;
        let spans = record(async {
            let server = Server::playing([saying(wire, "Hello there")]).await;
            let request = ModelRequest::new(vec![Message::user("Hi")]).with_temperature(0.5);
            reply = Some(server.model(wire).chat(request).await.unwrap());
        });
        let chat = spans.named("chat")[0];
        let usage = *reply.unwrap().usage().unwrap();
        let request = [
            "gen_ai.provider.name",
            "gen_ai.request.model",
            "server.address",
            "otel.kind",
        ];
        assert_eq!(chat.get(request), [provider, "test", "127.0.0.1", "client"]);
        assert_eq!(
            chat.get(["gen_ai.request.temperature", "gen_ai.request.max_tokens"]),
            ["0.5", max_tokens]
        );
        let tokens = [
            "input_tokens",
            "output_tokens",
            "cache_read.input_tokens",
            "reasoning.output_tokens",
        ];
        let tokens = tokens.map(|name| {
            chat.get([&format!("gen_ai.usage.{name}")])[0]
                .parse::<u64>()
                .unwrap()
        });
        assert_eq!(
            tokens,
            [
                usage.input_tokens,
                usage.output_tokens,
                usage.cache_read_tokens,
                usage.reasoning_tokens
            ]
        );
        assert!(usage.input_tokens > usage.cache_read_tokens && usage.output_tokens > 0);
        assert_eq!(chat.get(ENDING), DONE);
    }
}

#[test]
fn no_span_has_a_key_or_password_even_with_content() {
    let spans = record_with("stategraph=trace", true, async {
        let refusal = |text: &str| {
            Play::body(
                401,
                json!({ "error": { "message": format!("bad key {text}") } }),
            )
        };
        let server =
            Server::playing([refusal(KEY), refusal(KEY), refusal("hunter2 token-77")]).await;
        let url = format!(
            "{}/v1?key=token-77",
            server.url.replace("://", "://ada:hunter2@")
        );
        let by_url = OpenAi::builder()
            .base_url(url)
            .api_key(KEY)
            .model("test")
            .build()
            .unwrap();
        for model in WIRES
            .map(|wire| server.model(wire))
            .into_iter()
            .chain([std::sync::Arc::new(by_url) as _])
        {
            let agent = create_agent(model).build().unwrap();
            agent
                .invoke(MessagesState::update().messages(Message::user("Hi")))
                .await
                .unwrap_err();
        }
    });
    assert_eq!(spans.named("chat").len(), 3);
    for chat in &spans.named("chat")[..2] {
        assert_eq!(
            (chat.get(ENDING), chat.get(["http.response.status_code"])),
            (failed("Auth"), ["401"])
        );
        assert_eq!(
            chat.get(["gen_ai.response.finish_reasons"]),
            [r#"["error"]"#]
        );
    }
    assert!(spans.mention("bad key [hidden]"));
    assert!(
        ![KEY, "hunter2", "token-77"]
            .iter()
            .any(|secret| spans.mention(secret)),
        "{spans:#?}"
    );
}

#[test]
fn a_reply_gives_its_id_its_model_and_cache_writes_under_both_names() {
    let mut usage = Usage::new(30, 2);
    usage.cache_write_tokens = 20;
    let reply = Message::assistant("Hello")
        .with_model("parrot-2")
        .with_response_id("r-1")
        .with_usage(usage);
    let spans = record(async {
        let model = ScriptedModel::new().reply(reply).reply("Hello again");
        for _ in 0..2 {
            let request = ModelRequest::new(vec![Message::user("Hi")]);
            model.chat(request).await.unwrap();
        }
    });
    let fields = [
        "gen_ai.response.id",
        "gen_ai.response.model",
        "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_creation.input_tokens",
    ];
    let chats = spans.named("chat");
    assert_eq!(chats[0].get(fields), ["r-1", "parrot-2", "20", "20"]);
    assert_eq!(chats[1].get(["gen_ai.response.id"]), [""]);
}
