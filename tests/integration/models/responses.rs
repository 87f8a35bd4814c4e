//! What the Responses client sends and reads.

use serde_json::{Value, json};
use stategraph::{
    Sqlite,
    agent::schemars::{self, JsonSchema},
    message::{Block, Delta, Image},
    model::{
        Effort, FinishReason, ModelError, ModelErrorKind, ModelReply, OpenAiResponses,
        OpenAiResponsesBuilder, ToolChoice,
    },
    prelude::*,
};

use super::{
    ask, calling, calls, cut_off_calls,
    frames::responses::*,
    server::{KEY, Play, Server},
    tool,
};
use crate::rig::{collect, warned};

pub fn client(server: &Server) -> OpenAiResponsesBuilder {
    let builder = OpenAiResponses::builder().base_url(format!("{}/v1", server.url));
    builder.api_key(KEY).model("gpt-6-sol").max_retries(0)
}

pub fn yes() -> Play {
    Play::stream(stream([text(&["Yes"])]))
}

async fn outcome(play: Play) -> Result<ModelReply, ModelError> {
    ask(&client(&Server::playing([play]).await).build().unwrap()).await
}

/// The body that the server accepted.
async fn sent(
    configure: impl FnOnce(OpenAiResponsesBuilder) -> OpenAiResponsesBuilder,
    request: ModelRequest<'_>,
) -> Value {
    let server = Server::playing([yes()]).await;
    configure(client(&server))
        .build()
        .unwrap()
        .chat(request)
        .await
        .unwrap();
    server.last_body()
}

/// Gives the weather.
#[stategraph::agent::tool]
fn weather() -> &'static str {
    "Sunny"
}

#[tokio::test]
async fn a_request_stores_nothing_and_turns_strict_mode_off() {
    let request = ModelRequest::new(Message::user("Hi"))
        .with_system_prompt("Be brief.")
        .with_tools(vec![tool("weather")])
        .with_tool_choice(ToolChoice::Tool("weather".into()))
        .with_max_tokens(99);
    let expected = json!({
        "model": "gpt-6-sol", "store": false, "stream": true, "include": ["reasoning.encrypted_content"],
        "instructions": "Be brief.", "max_output_tokens": 99, "reasoning": { "effort": "xhigh" },
        "input": [{ "type": "message", "role": "user", "content": "Hi" }],
        "tools": [{
            "type": "function", "name": "weather", "description": "Weather in a city",
            "parameters": tool("weather").parameters(), "strict": false,
        }],
        "tool_choice": { "type": "function", "name": "weather" },
    });
    assert_eq!(
        sent(|model| model.effort(Effort::XHigh), request).await,
        expected
    );
}

#[tokio::test]
async fn a_temperature_goes_only_to_a_model_that_does_not_reason() {
    for (model, effort, is_sent) in [
        ("gpt-6-sol", None, false),
        ("o3", None, false),
        ("gpt-5.4", Some(Effort::None), true),
        ("gpt-4.1", None, true),
        ("gpt-4o-2024-08-06", None, true),
    ] {
        let configure = |builder: OpenAiResponsesBuilder| match effort {
            Some(effort) => builder.model(model).effort(effort),
            None => builder.model(model),
        };
        let request = ModelRequest::new(Message::user("Hi")).with_temperature(0.5);
        let (body, warnings) = warned(sent(configure, request)).await;
        assert_eq!(body["temperature"] == 0.5, is_sent, "{model}");
        assert_eq!(
            warnings.contains("`temperature` is left out"),
            !is_sent,
            "{model}"
        );
    }
}

#[tokio::test]
async fn a_result_keeps_its_picture_and_its_failure() {
    let messages = [
        Message::user("Look").with_cache_breakpoint(),
        calling(&["a", "b"]),
        Message::tool("a", "A chart").with_block(Image::base64("image/png", "AAAA")),
        Message::tool_error("b", "no such city"),
    ];
    let input = sent(|model| model, ModelRequest::new(&messages)).await["input"].take();
    assert_eq!(
        input[0]["content"][0]["prompt_cache_breakpoint"]["mode"],
        "explicit"
    );
    assert_eq!(
        input[3]["output"][1]["image_url"],
        "data:image/png;base64,AAAA"
    );
    assert_eq!(
        input[4],
        json!({ "type": "function_call_output", "call_id": "b", "output": "Error: no such city" })
    );
}

#[tokio::test]
async fn reasoning_phases_and_hosted_calls_go_back_in_order_after_a_restart() {
    let search = json!({ "type": "web_search_call", "id": "ws_1", "status": "completed", "action": { "type": "search", "query": "rain" } });
    let first = [
        reasoning("rs_1", &["One.", "Two."]),
        (search.clone(), Vec::new()),
        message("msg_1", Some("commentary"), &["Let me ", "look."]),
        call("call_1", "weather", &["{", "}"]),
    ];
    let server = Server::playing([Play::stream(stream(first)), yes()]).await;
    let folder = tempfile::tempdir().unwrap();
    let thread = async || {
        let agent = create_agent(client(&server).build().unwrap())
            .tools(tools![weather])
            .build()
            .unwrap();
        let database = Sqlite::open(folder.path().join("chats.db")).await.unwrap();
        agent.with_checkpointer(database).thread("t")
    };

    let run = thread().await.invoke(Message::user("Rain?"));
    let run = run.interrupt_before(stategraph::agent::AgentNode::Tools);
    let mut thought = String::new();
    for event in collect(run.stream(StreamMode::MESSAGES)).await {
        if let Event::Message(event) = event.unwrap()
            && let Delta::Reasoning(piece) = event.chunk().delta()
        {
            thought += piece;
        }
    }
    assert_eq!(thought, "One.\n\nTwo.");

    let chat = thread().await.resume().await.unwrap().done().unwrap();
    let expected = json!([
        { "type": "message", "role": "user", "content": "Rain?" },
        reasoning("rs_1", &["One.", "Two."]).0,
        search,
        { "type": "message", "role": "assistant", "content": "Let me look.", "phase": "commentary" },
        { "type": "function_call", "call_id": "call_1", "name": "weather", "arguments": "{}" },
        { "type": "function_call_output", "call_id": "call_1", "output": "Sunny" },
    ]);
    assert_eq!(server.last_body()["input"], expected);
    let stored = &chat.messages[1];
    assert_eq!(
        (stored.finish_reason(), stored.model(), stored.response_id()),
        (Some(FinishReason::ToolCalls), Some("test"), Some("resp_1"))
    );
}

#[tokio::test]
async fn reasoning_that_is_unreadable_or_led_to_nothing_stays_behind() {
    let (mut unreadable, events) = reasoning("rs_1", &["Hm"]);
    unreadable["encrypted_content"] = Value::Null;
    let items = [
        (unreadable, events),
        text(&["The dose is 1"]),
        reasoning("rs_2", &[]),
    ];
    let reply = outcome(Play::stream(incomplete(items, "max_output_tokens")))
        .await
        .unwrap();
    assert_eq!(reply.finish_reason(), &FinishReason::Length);

    let messages = [
        Message::user("Hi"),
        reply.into_message(),
        Message::user("Go on"),
    ];
    let input = sent(|model| model, ModelRequest::new(&messages)).await["input"].take();
    assert_eq!(input.as_array().unwrap().len(), 3, "{input}");
}

#[tokio::test]
async fn a_refused_ciphertext_is_left_out_of_a_second_request() {
    let error = json!({ "error": {
        "message": "The encrypted content for item rs_1 could not be verified.",
        "type": "invalid_request_error", "code": "invalid_encrypted_content",
    } });
    let first = Play::stream(stream([reasoning("rs_1", &[]), text(&["Hello"])]));
    let server = Server::playing([
        first,
        Play::body(400, &error),
        yes(),
        Play::body(400, &error),
        Play::body(400, &error),
    ])
    .await;
    let model = client(&server).build().unwrap();
    let messages = [
        Message::user("Hi"),
        ask(&model).await.unwrap().into_message(),
        Message::user("And?"),
    ];

    let (reply, warnings) = warned(model.chat(ModelRequest::new(&messages))).await;
    assert_eq!(reply.unwrap().text(), "Yes");
    assert!(warnings.contains("could not be verified"), "{warnings}");
    assert!(!server.last_body().to_string().contains("rs_1"));

    let refused = model.chat(ModelRequest::new(&messages)).await.unwrap_err();
    assert_eq!(
        (refused.kind(), server.requests().len()),
        (ModelErrorKind::InvalidRequest, 5)
    );
}

#[tokio::test]
async fn a_drawing_alone_is_an_answer() {
    let drawing = json!({ "type": "image_generation_call", "id": "ig_1", "status": "completed", "result": "AAAA" });
    let server = Server::playing([Play::stream(stream([(drawing, Vec::new())]))]).await;
    let agent = create_agent(client(&server).build().unwrap())
        .build()
        .unwrap();
    let chat = agent.invoke(Message::user("Draw a cat.")).await.unwrap();
    assert!(matches!(chat.messages[1].blocks(), [Block::Vendor(_)]));
}

#[tokio::test]
async fn typed_output_is_read_from_the_final_message() {
    #[derive(serde::Deserialize, JsonSchema)]
    struct Days {
        days: u8,
    }
    let items = [
        message("msg_1", Some("commentary"), &["Counting."]),
        message("msg_2", Some("final_answer"), &[r#"{"days":3}"#]),
    ];
    let server = Server::playing([Play::stream(stream(items))]).await;
    let model = client(&server).build().unwrap();
    let answer: Days = model
        .chat_as(ModelRequest::new(Message::user("How long?")))
        .await
        .unwrap();
    let format = server.last_body()["text"]["format"].take();
    assert_eq!(
        (answer.days, &format["type"], &format["strict"]),
        (3, &json!("json_schema"), &json!(true))
    );
}

#[tokio::test]
async fn the_reason_is_derived_from_the_items_and_the_status() {
    let whole = call("a", "f", &["{}"]);
    let cut = cut_off(call("b", "rm", &[r#"{"path":"/tmp"}"#]));
    let reply = outcome(Play::stream(incomplete([whole, cut], "max_output_tokens")))
        .await
        .unwrap();
    assert_eq!(
        cut_off_calls(&reply).map(ToolCall::id).collect::<Vec<_>>(),
        ["b"]
    );

    for (play, reason) in [
        (stream([text(&["Hi"])]), FinishReason::Stop),
        (stream([refusal(&["I can", "not."])]), FinishReason::Refusal),
        (
            incomplete([text(&["Hi"])], "content_filter"),
            FinishReason::Refusal,
        ),
        (
            incomplete([text(&["Hi"])], "reasoning_deadline_exceeded"),
            FinishReason::Length,
        ),
    ] {
        let message = outcome(Play::stream(play)).await.unwrap().into_message();
        assert_eq!(message.finish_reason(), Some(reason));
    }
}

#[tokio::test]
async fn a_completed_reply_that_used_up_its_tokens_is_cut_off() {
    let server = Server::playing([]).await;
    for (limit, reason) in [(16, FinishReason::Length), (17, FinishReason::Stop)] {
        let mut body = response(&[text(&["The dose is 1"])], "completed");
        body["usage"] = json!({ "input_tokens": 1, "output_tokens": 16 });
        server.queue(Play::body(200, body));
        let reply = ask(&client(&server).max_tokens(limit).build().unwrap())
            .await
            .unwrap();
        assert_eq!(reply.finish_reason(), &reason);
    }
}

#[tokio::test]
async fn a_reply_may_come_whole() {
    let items = [
        reasoning("rs_1", &["Hm"]),
        text(&["Both."]),
        call("a", "f", &["{}"]),
        call("b", "f", &["{}"]),
    ];
    let whole = outcome(Play::body(200, response(&items, "completed")))
        .await
        .unwrap();
    let streamed = outcome(Play::stream(stream(items))).await.unwrap();
    assert_eq!(whole.message().blocks(), streamed.message().blocks());
    assert!(matches!(
        whole.message().blocks(),
        [Block::Reasoning(_), Block::Text(_), ..]
    ));
    assert_eq!(calls(&whole), [("a", "f", "{}"), ("b", "f", "{}")]);
    let usage = whole.usage().unwrap();
    assert_eq!(
        [
            usage.total_tokens(),
            usage.cache_read_tokens,
            usage.cache_write_tokens,
            usage.reasoning_tokens
        ],
        [27, 8, 2, 3]
    );
}

#[tokio::test]
async fn errors_come_in_three_ways_and_a_stream_must_end() {
    use ModelErrorKind::*;
    let bare_error = json!({ "type": "error", "code": "server_error", "message": "Oops" });
    for (play, kind) in [
        (failed([], "server_error", "Oops"), Server),
        (failed([], "rate_limit_exceeded", "Oops"), RateLimit),
        (failed([], "invalid_prompt", "Oops"), InvalidRequest),
        (error("context_length_exceeded", "Oops"), ContextOverflow),
        (super::frames::data(bare_error), Server),
    ] {
        let error = outcome(Play::stream(play)).await.unwrap_err();
        assert_eq!(
            (error.kind(), error.to_string().contains("Oops")),
            (kind, true),
            "{error}"
        );
    }
    let whole = stream([text(&["Hi"]), call("a", "f", &["{}"])]);
    for end in whole.match_indices("\n\n").map(|(at, _)| at) {
        let error = outcome(Play::stream(&whole[..end])).await.unwrap_err();
        assert_eq!(error.kind(), Connection);
    }
}
