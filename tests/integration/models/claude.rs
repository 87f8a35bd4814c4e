//! What the Anthropic client does for each version of Claude.

use serde_json::{Value, json};
use stategraph::{
    agent::schemars::{self, JsonSchema},
    model::{AnthropicBuilder, Effort, FinishReason, ModelErrorKind, Thinking, ToolChoice},
    prelude::*,
};

use super::{
    ask, calling,
    frames::{anthropic::*, saying},
    server::{Play, Server, Wire},
    tool,
};
use crate::rig::warned;

const NEWEST: &str = "claude-opus-5-6";
const OLDER: &str = "claude-haiku-4-5";

/// The body that the server accepted, and the client's warnings.
async fn sent(
    model: &str,
    configure: impl FnOnce(AnthropicBuilder) -> AnthropicBuilder,
    request: ModelRequest<'_>,
) -> (Value, String) {
    let server = Server::playing([saying(Wire::Anthropic, "Yes")]).await;
    let model = configure(server.anthropic().model(model)).build().unwrap();
    let (reply, warnings) = warned(model.chat(request)).await;
    reply.unwrap();
    (server.last_body(), warnings)
}

fn hello() -> ModelRequest<'static> {
    ModelRequest::new(Message::user("Hi")).with_tools(vec![tool("weather")])
}

#[tokio::test]
async fn settings_that_a_version_refuses_give_way_with_a_warning() {
    let budget =
        |model: AnthropicBuilder| model.thinking(Thinking::Budget(2_000)).effort(Effort::High);
    let request = hello()
        .with_temperature(0.2)
        .with_tool_choice(ToolChoice::Tool("weather".into()));
    let (body, warnings) = sent(NEWEST, budget, request.clone()).await;
    assert_eq!(
        [
            &body["thinking"],
            &body["temperature"],
            &body["tool_choice"],
            &body["output_config"],
            &body["max_tokens"]
        ],
        [
            &json!({ "type": "adaptive" }),
            &Value::Null,
            &json!({ "type": "auto" }),
            &json!({ "effort": "high" }),
            &json!(34_000)
        ]
    );
    assert!(
        body["system"]
            .as_str()
            .unwrap()
            .contains("must call the tool `weather`")
    );
    for setting in ["thinking budget", "`temperature`", "tool choice"] {
        assert!(warnings.contains(setting), "{warnings}");
    }

    let (body, warnings) = sent(NEWEST, |model| model.thinking(Thinking::Disabled), hello()).await;
    assert!(body["thinking"].is_null() && warnings.contains("always thinks"));

    let (body, warnings) = sent(OLDER, |model| model, request).await;
    assert_eq!(
        (&body["temperature"], &body["tool_choice"]["type"]),
        (&json!(0.2), &json!("tool"))
    );
    assert_eq!(warnings, "");
}

#[tokio::test]
async fn a_client_warns_of_a_setting_once() {
    let server =
        Server::playing([saying(Wire::Anthropic, "A"), saying(Wire::Anthropic, "B")]).await;
    let model = server
        .anthropic()
        .model(NEWEST)
        .temperature(0.0)
        .build()
        .unwrap();
    let (_, warnings) = warned(async {
        (
            ask(&model).await.unwrap(),
            ask(&model.clone()).await.unwrap(),
        )
    })
    .await;
    assert_eq!(warnings.lines().count(), 1, "{warnings}");

    let error = server.anthropic().effort(Effort::None).build().unwrap_err();
    assert_eq!(error.kind(), ModelErrorKind::Config);
}

#[tokio::test]
async fn only_an_older_model_goes_on_with_a_reply_that_the_user_began() {
    let begun = Message::assistant("{");
    let finished = Message::assistant("A draft.").with_finish_reason(FinishReason::Stop);
    for (model, last, role) in [
        (OLDER, &begun, "assistant"),
        (OLDER, &finished, "user"),
        (NEWEST, &begun, "user"),
    ] {
        let request = ModelRequest::new([Message::user("Hi"), last.clone()]);
        let (body, _) = sent(model, |model| model, request).await;
        assert_eq!(
            body["messages"].as_array().unwrap().last().unwrap()["role"],
            role,
            "{model} {last}"
        );
    }
}

#[tokio::test]
async fn a_budget_gives_way_in_a_turn_that_began_without_thinking() {
    let messages = [
        Message::user("Hi"),
        calling(&["a"]),
        Message::tool("a", "Sunny"),
    ];
    let budget = |model: AnthropicBuilder| model.thinking(Thinking::Budget(2_000));
    let (body, _) = sent(OLDER, budget, hello().with_messages(&messages)).await;
    assert_eq!(body["thinking"]["type"], "disabled");
}

#[tokio::test]
async fn bound_thinking_is_sent_with_its_controls_or_else_left_out() {
    let thoughtful = Play::stream(stream([thinking("Hm"), text(&["Hello"])], "end_turn"));
    let refusal = json!({ "error": {
        "type": "invalid_request_error", "message": "thinking.adaptive.block_binding: Extra inputs are not permitted",
    } });
    let server = Server::playing([
        thoughtful,
        Play::body(400, refusal),
        saying(Wire::Anthropic, "Yes"),
    ])
    .await;
    let model = server
        .anthropic()
        .model(NEWEST)
        .header("Anthropic-Beta", "files-api-2025-04-14");
    let model = model.build().unwrap();
    let messages = [
        Message::user("Hi"),
        ask(&model).await.unwrap().into_message(),
        Message::user("And?"),
    ];
    model
        .chat(ModelRequest::new(&messages).with_system_prompt("New."))
        .await
        .unwrap();

    let [_, controlled, plain] = &server.requests()[..] else {
        panic!()
    };
    assert_eq!(
        controlled.body["thinking"]["block_binding"]["prefix_mismatch_behavior"],
        "drop_block"
    );
    assert_eq!(
        controlled.headers["anthropic-beta"],
        "files-api-2025-04-14,thinking-binding-controls-2026-08-01"
    );
    assert_eq!(plain.headers["anthropic-beta"], "files-api-2025-04-14");
    assert!(!plain.text.contains("thinking"), "{}", plain.text);
}

#[tokio::test]
async fn a_paused_turn_goes_back_as_it_is_unless_the_user_has_spoken_since() {
    let search = json!({ "type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": { "query": "rain" } });
    let paused = Play::stream(stream(
        [text(&["Searching."]), (search.clone(), Vec::new())],
        "pause_turn",
    ));
    let paused = ask(&Server::playing([paused]).await.model(Wire::Anthropic))
        .await
        .unwrap();
    let mut messages = vec![Message::user("Hi"), paused.into_message()];
    let (body, _) = sent(NEWEST, |model| model, ModelRequest::new(&messages)).await;
    assert_eq!(
        (&body["messages"][1]["content"][1], &body["messages"][2]),
        (&search, &Value::Null)
    );

    messages.push(Message::user("Never mind."));
    let (body, _) = sent(NEWEST, |model| model, ModelRequest::new(&messages)).await;
    assert!(!body.to_string().contains("srvtoolu_1"));
}

#[tokio::test]
async fn a_hosted_tools_result_is_left_out_once_its_call_is_trimmed_away() {
    let result =
        json!({ "type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [] });
    let reply = Play::stream(stream(
        [(result, Vec::new()), text(&["Found."])],
        "end_turn",
    ));
    let reply = ask(&Server::playing([reply]).await.model(Wire::Anthropic))
        .await
        .unwrap();
    let request = ModelRequest::new([reply.into_message(), Message::user("And?")]);
    let (body, _) = sent(NEWEST, |model| model, request).await;
    assert_eq!(
        body["messages"][1]["content"],
        json!([{ "type": "text", "text": "Found." }])
    );
}

#[tokio::test]
async fn every_breakpoint_has_the_lifetime_that_the_user_set() {
    let long = |model: AnthropicBuilder| {
        model
            .prompt_caching(true)
            .extra_body("cache_control", json!({ "ttl": "1h" }))
    };
    let request = ModelRequest::new(Message::user("Hi").with_cache_breakpoint())
        .with_system_prompt("Be brief.");
    let (body, _) = sent(NEWEST, long, request).await;
    for marked in [
        &body,
        &body["system"][0],
        &body["messages"][0]["content"][0],
    ] {
        assert_eq!(
            marked["cache_control"],
            json!({ "type": "ephemeral", "ttl": "1h" })
        );
    }
}

#[tokio::test]
async fn caching_has_one_switch_and_at_most_four_breakpoints() {
    let cached = |model: AnthropicBuilder| model.prompt_caching(true);
    let ephemeral = json!({ "type": "ephemeral" });
    let (body, _) = sent(NEWEST, cached, hello().with_system_prompt("Be brief.")).await;
    assert_eq!(
        [&body["cache_control"], &body["system"][0]["cache_control"]],
        [&ephemeral; 2]
    );

    let messages: Vec<_> = (0..5)
        .map(|n| Message::user(n.to_string()).with_cache_breakpoint())
        .collect();
    let (body, warnings) = sent(
        NEWEST,
        cached,
        ModelRequest::new(&messages).with_system_prompt("Be brief."),
    )
    .await;
    let blocks = body["messages"][0]["content"].as_array().unwrap();
    let marked: Vec<_> = blocks
        .iter()
        .map(|block| block["cache_control"] == ephemeral)
        .collect();
    assert_eq!(
        (marked, &body["system"]),
        (vec![false, false, true, true, true], &json!("Be brief."))
    );
    assert!(warnings.contains("only four"));
}

#[tokio::test]
async fn a_schema_is_reshaped_or_given_as_an_instruction() {
    #[derive(Debug, serde::Deserialize, JsonSchema)]
    enum Soil {
        Clay,
        Sand,
    }
    #[derive(serde::Deserialize, JsonSchema)]
    struct Bed {
        soil: Option<Soil>,
    }
    #[derive(serde::Deserialize, JsonSchema)]
    struct Tree {
        branches: Vec<Tree>,
    }
    let server = Server::playing(
        [r#"{"soil":null}"#, r#"{"branches":[]}"#].map(|json| saying(Wire::Anthropic, json)),
    )
    .await;
    let model = server.anthropic().model(NEWEST).build().unwrap();

    assert!(model.chat_as::<Bed>(hello()).await.unwrap().soil.is_none());
    assert_eq!(
        server.last_body()["output_config"]["format"]["schema"]["properties"]["soil"],
        json!({ "anyOf": [{ "type": "string", "enum": ["Clay", "Sand"] }, { "type": "null" }] })
    );

    let (tree, warnings) = warned(model.chat_as::<Tree>(hello())).await;
    let body = server.last_body();
    assert!(tree.unwrap().branches.is_empty() && body["output_config"].is_null());
    assert!(
        body["system"].as_str().unwrap().contains("branches") && warnings.contains("not enforced")
    );
}

#[tokio::test]
async fn a_reply_keeps_its_ending_and_its_thinking_tokens() {
    let details = json!({ "type": "refusal", "category": "cyber", "explanation": "No." });
    let body = json!({
        "id": "msg_7", "model": "claude-opus-5-6-20261101", "content": [], "stop_reason": "refusal", "stop_details": details,
        "usage": { "input_tokens": 5, "output_tokens": 9, "output_tokens_details": { "thinking_tokens": 6 } },
    });
    let message = ask(&Server::playing([Play::body(200, body)])
        .await
        .model(Wire::Anthropic))
    .await
    .unwrap()
    .into_message();
    assert_eq!(
        (
            message.finish_reason(),
            message.model(),
            message.response_id()
        ),
        (
            Some(FinishReason::Refusal),
            Some("claude-opus-5-6-20261101"),
            Some("msg_7")
        )
    );
    assert_eq!(
        (
            &message.metadata()["stategraph.stop_details"],
            message.usage().unwrap().reasoning_tokens
        ),
        (&details, 6)
    );
}

#[tokio::test]
async fn a_reply_that_failed_its_schema_is_discarded() {
    let failed = Play::stream(stream(
        [call("a", "weather", &["{}"])],
        "schema_enforcement_failed",
    ));
    let error = ask(&Server::playing([failed]).await.model(Wire::Anthropic))
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), error.is_retryable()),
        (ModelErrorKind::InvalidReply, true)
    );
}

#[tokio::test]
async fn a_typed_call_reads_past_hosted_work_and_counts_a_discarded_reply() {
    let search =
        json!({ "type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {} });
    let found =
        json!({ "type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [] });
    let blocks = [
        text(&["Look."]),
        (search, Vec::new()),
        (found, Vec::new()),
        text(&[r#"{"value":3}"#]),
    ];
    let plays = [
        stream([text(&["{"])], "schema_enforcement_failed"),
        stream(blocks, "end_turn"),
    ];
    let server = Server::playing(plays.map(Play::stream)).await;
    let call = stategraph::model::TypedCall::new(hello());
    let days = call
        .send::<u8>(&server.model(Wire::Anthropic))
        .await
        .unwrap();
    assert_eq!((days.value, days.usage.total_tokens()), (3, 54));
}
