//! What OpenAI and the servers that copy it send.

use serde_json::{Value, json};
use stategraph::{
    message::Block,
    model::{FinishReason, ModelError, ModelErrorKind, ModelReply},
};

use super::{
    ask, calls,
    frames::{data, openai::*},
    server::{Play, Server, Wire},
};

async fn outcome(play: Play) -> Result<ModelReply, ModelError> {
    ask(&Server::playing([play]).await.model(Wire::OpenAi)).await
}

async fn reply(deltas: impl IntoIterator<Item = Value>, reason: &str) -> ModelReply {
    outcome(Play::stream(stream(deltas, reason))).await.unwrap()
}

const TWO_CALLS: [(&str, &str, &str); 2] = [("a", "f", r#"{"x":1}"#), ("b", "g", r#"{"y":2}"#)];

#[tokio::test]
async fn text_is_joined_and_usage_follows_the_finish_reason() {
    let reply = reply(
        [json!({ "content": "Hel" }), json!({ "content": "lo" })],
        "stop",
    )
    .await;
    assert_eq!(reply.message().blocks(), [Block::from("Hello")]);
    assert_eq!(reply.finish_reason(), &FinishReason::Stop);
    let usage = reply.usage().unwrap();
    assert_eq!(
        [
            usage.input_tokens,
            usage.output_tokens,
            usage.cache_read_tokens,
            usage.reasoning_tokens
        ],
        [20, 7, 8, 3]
    );
}

#[tokio::test]
async fn fragments_interleave_under_their_indexes() {
    let fragments = [
        fragment(Some(0), "a", "f", ""),
        fragment(Some(1), "b", "g", r#"{"y""#),
        fragment(Some(0), "", "", r#"{"x":1}"#),
        fragment(Some(1), "", "", ":2}"),
    ];
    assert_eq!(calls(&reply(fragments, "tool_calls").await), TWO_CALLS);
}

#[tokio::test]
async fn a_new_id_opens_a_call_with_no_index_or_with_the_same() {
    for index in [None, Some(0)] {
        let fragments = [
            ("a", "f", r#"{"x""#),
            ("", "", ":1}"),
            ("b", "g", r#"{"y""#),
            ("", "", ":2}"),
        ];
        let fragments = fragments.map(|(id, name, arguments)| fragment(index, id, name, arguments));
        assert_eq!(calls(&reply(fragments, "tool_calls").await), TWO_CALLS);
    }
}

#[tokio::test]
async fn fragments_that_repeat_the_id_and_name_attach_by_id() {
    let fragments = [
        ("a", "f", r#"{"x""#),
        ("b", "g", r#"{"y""#),
        ("a", "f", ":1}"),
        ("b", "g", ":2}"),
    ];
    let fragments = fragments.map(|(id, name, arguments)| fragment(None, id, name, arguments));
    assert_eq!(calls(&reply(fragments, "tool_calls").await), TWO_CALLS);
}

#[tokio::test]
async fn a_name_may_follow_its_id() {
    let reply = reply(
        [
            fragment(Some(0), "a", "", ""),
            fragment(Some(0), "", "f", ""),
        ],
        "tool_calls",
    )
    .await;
    assert_eq!(calls(&reply), [("a", "f", "{}")]);
}

#[tokio::test]
async fn calls_with_no_id_or_one_id_between_them_get_their_own() {
    for (id, second_index) in [("", None), ("same", None), ("same", Some(1))] {
        let fragments = [
            fragment(None, id, "f", r#"{"x":1}"#),
            fragment(second_index, id, "f", r#"{"x":2}"#),
        ];
        let reply = reply(fragments, "stop").await;
        let [(first, _, r#"{"x":1}"#), (second, _, r#"{"x":2}"#)] = calls(&reply)[..] else {
            panic!("{reply:?}")
        };
        assert!(!first.is_empty() && !second.is_empty() && first != second);
        assert_eq!(reply.finish_reason(), &FinishReason::ToolCalls);
    }
}

#[tokio::test]
async fn the_older_function_call_is_a_call() {
    let pieces = [
        json!({ "name": "f", "arguments": "{" }),
        json!({ "arguments": "}" }),
    ];
    let reply = reply(
        pieces.map(|piece| json!({ "function_call": piece })),
        "function_call",
    )
    .await;
    assert!(matches!(calls(&reply)[..], [(_, "f", "{}")]), "{reply:?}");
    assert!(
        reply
            .message()
            .tool_calls()
            .all(|call| call.vendor().is_empty())
    );
}

#[tokio::test]
async fn the_token_limit_cuts_off_the_last_call_even_if_the_server_closed_it() {
    for written in [r#"{"path":"/tmp/a"#, r#"{"path":"/tmp/a"}"#, ""] {
        let reply = reply(
            [
                fragment(Some(0), "a", "f", "{}"),
                fragment(Some(1), "b", "rm", written),
            ],
            "length",
        )
        .await;
        assert_eq!(calls(&reply), [("a", "f", "{}"), ("b", "rm", written)]);
        let [cut] = super::cut_off_calls(&reply).collect::<Vec<_>>()[..] else {
            panic!("{reply:?}")
        };
        assert_eq!(cut.id(), "b");
        assert!(
            cut.parse_arguments::<Value>()
                .unwrap_err()
                .to_string()
                .contains("cut off")
        );
    }
}

#[tokio::test]
async fn broken_arguments_stay_broken_whatever_the_finish_reason() {
    let broken = fragment(Some(0), "a", "rm", r#"{"path":"/tmp/a"#);
    let reply = reply([broken.clone()], "tool_calls").await;
    assert_eq!(calls(&reply), [("a", "rm", r#"{"path":"/tmp/a"#)]);
    assert!(
        reply
            .message()
            .tool_calls()
            .all(|call| call.parse_arguments::<Value>().is_err())
    );

    let closed_early = outcome(Play::stream(delta(broken) + &finish("tool_calls"))).await;
    assert_eq!(closed_early.unwrap_err().kind(), ModelErrorKind::Connection);
}

#[tokio::test]
async fn unfamiliar_and_missing_fields_are_tolerated() {
    let chunks = [
        ": keep-alive\r\n\r\n".to_owned(),
        data(json!({ "choices": [], "prompt_filter_results": [], "usage": null, "error": null })),
        data(
            json!({ "service_tier": "new", "choices": [{ "delta": { "content": "Hi", "tool_calls": null } }] }),
        ),
        data(json!({ "choices": [{ "index": 1, "delta": { "content": "another choice" } }] })),
        delta(
            json!({ "content": [{ "type": "text", "text": "!" }], "function_call": { "name": null } }),
        ),
        finish("tired"),
        DONE.into(),
    ];
    let reply = outcome(Play::stream(chunks.concat())).await.unwrap();
    assert_eq!(
        (reply.message().blocks(), reply.usage()),
        (&[Block::from("Hi!")][..], None)
    );
    assert_eq!(reply.finish_reason(), &FinishReason::Other("tired".into()));

    let no_reason = outcome(Play::stream(delta(json!({ "content": "Hi" })) + DONE))
        .await
        .unwrap();
    assert_eq!(no_reason.finish_reason(), &FinishReason::Stop);
    assert_eq!(
        outcome(Play::stream(DONE)).await.unwrap_err().kind(),
        ModelErrorKind::Connection
    );
}

#[tokio::test]
async fn a_refusal_is_text_with_its_own_finish_reason() {
    let refusal = reply(
        [json!({ "refusal": "I can" }), json!({ "refusal": "not." })],
        "stop",
    )
    .await;
    assert_eq!(
        (&*refusal.message().text(), refusal.finish_reason()),
        ("I cannot.", &FinishReason::Refusal)
    );
    assert!(
        refusal
            .parse::<Value>()
            .unwrap_err()
            .to_string()
            .contains("refused to answer: I cannot.")
    );
    assert_eq!(
        reply([], "content_filter").await.finish_reason(),
        &FinishReason::Refusal
    );
}

#[tokio::test]
async fn reasoning_is_read_once_from_either_field() {
    let both = json!({ "reasoning": "Hm", "reasoning_content": "Hm" });
    for thought in [
        json!({ "reasoning": "Hm" }),
        json!({ "reasoning_content": "Hm" }),
        both,
    ] {
        let reply = reply([thought, json!({ "content": "Yes" })], "stop").await;
        let [Block::Reasoning(reasoning), Block::Text(text)] = reply.message().blocks() else {
            panic!("{reply:?}")
        };
        assert_eq!((reasoning.text(), text.as_str()), ("Hm", "Yes"));
    }
}

#[tokio::test]
async fn an_error_may_come_under_status_200() {
    let error =
        json!({ "error": { "message": "The server had an error", "type": "server_error" } });
    let midway = delta(json!({ "content": "Hel" })) + &data(error.clone()) + DONE;
    for play in [Play::stream(midway), Play::body(200, error)] {
        let error = outcome(play).await.unwrap_err();
        assert_eq!(
            (error.kind(), error.status()),
            (ModelErrorKind::Server, None)
        );
        assert!(error.to_string().contains("The server had an error"));
    }
    assert_eq!(
        outcome(Play::stream(stream([], "error")))
            .await
            .unwrap_err()
            .kind(),
        ModelErrorKind::Server
    );
}

#[tokio::test]
async fn a_reply_may_come_whole() {
    let tool_calls = json!([
        { "id": "a", "function": { "name": "f", "arguments": r#"{"x":1}"# } },
        { "id": "b", "function": { "name": "g", "arguments": { "y": 2 } } },
    ]);
    let choice = json!({ "message": { "content": "Both.", "tool_calls": tool_calls }, "finish_reason": "tool_calls" });
    let body =
        json!({ "choices": [choice], "usage": { "prompt_tokens": 3, "completion_tokens": 4 } });
    for streaming in [false, true] {
        let server = Server::playing([Play::body(200, &body)]).await;
        let reply = ask(&server.openai().streaming(streaming).build().unwrap())
            .await
            .unwrap();
        assert_eq!(calls(&reply), TWO_CALLS);
        assert_eq!(
            (
                &*reply.message().text(),
                reply.usage().unwrap().total_tokens()
            ),
            ("Both.", 7)
        );
        assert_eq!(
            server.last_body()["stream_options"]["include_usage"] == true,
            streaming
        );
    }
}
