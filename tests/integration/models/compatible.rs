//! The habits of the servers that copy Chat Completions.

use serde_json::{Value, json};
use stategraph::{
    model::{FinishReason, ModelErrorKind},
    prelude::*,
};

use super::{
    ask, calling,
    frames::{data, openai::*, saying},
    server::{Play, Server, Wire},
    tool,
};

/// The messages that `model` is sent for `request`.
async fn sent(model: &str, request: ModelRequest<'_>) -> Value {
    let server = Server::playing([saying(Wire::OpenAi, "Yes")]).await;
    server
        .openai()
        .model(model)
        .build()
        .unwrap()
        .chat(request)
        .await
        .unwrap();
    server.last_body()["messages"].take()
}

/// A reply of these deltas, as it goes back in the next request.
async fn sent_back(deltas: impl IntoIterator<Item = Value>) -> Value {
    let server = Server::playing([Play::stream(stream(deltas, "stop"))]).await;
    let reply = ask(&server.model(Wire::OpenAi))
        .await
        .unwrap()
        .into_message();
    sent("test", ModelRequest::new([Message::user("Hi"), reply])).await[1].take()
}

#[tokio::test]
async fn the_refusal_of_tools_names_the_other_client() {
    let message = "Function tools with reasoning_effort are not supported for gpt-5.6-sol in /v1/chat/completions. \
        To use function tools, use /v1/responses or set reasoning_effort to 'none'.";
    let server =
        Server::playing([Play::body(400, json!({ "error": { "message": message } }))]).await;
    let model = server.openai().model("gpt-5.6-sol").build().unwrap();
    let error = model
        .chat(ModelRequest::new(Message::user("Hi")).with_tools(vec![tool("weather")]))
        .await;
    assert!(
        error
            .unwrap_err()
            .to_string()
            .contains("use `OpenAiResponses`")
    );
}

#[tokio::test]
async fn the_pieces_of_a_reasoning_detail_go_back_as_one() {
    let piece = |fields: Value| json!({ "reasoning_details": [fields] });
    let deltas = [
        piece(json!({ "type": "reasoning.text", "index": 0, "text": "One ", "signature": "" })),
        piece(json!({ "type": "reasoning.text", "index": 0, "text": "two." })),
        piece(json!({ "type": "reasoning.text", "index": 0, "signature": "sig" })),
        piece(json!({ "type": "reasoning.encrypted", "index": 0, "data": "a" })),
        piece(json!({ "type": "reasoning.encrypted", "index": 0, "data": "b" })),
        json!({ "content": "Yes" }),
    ];
    let expected = json!([
        { "type": "reasoning.text", "index": 0, "text": "One two.", "signature": "sig" },
        { "type": "reasoning.encrypted", "index": 0, "data": "a" },
        { "type": "reasoning.encrypted", "index": 0, "data": "b" },
    ]);
    assert_eq!(sent_back(deltas).await["reasoning_details"], expected);
}

#[tokio::test]
async fn empty_reasoning_goes_back_and_missing_reasoning_does_not() {
    let empty = sent_back([json!({ "reasoning_content": "", "content": "Yes" })]).await;
    assert_eq!(empty["reasoning_content"], "");
    let missing = sent_back([json!({ "reasoning_content": null, "content": "Yes" })]).await;
    assert_eq!(missing.get("reasoning_content"), None);
}

#[tokio::test]
async fn another_models_calls_get_what_stands_in_for_their_reasoning() {
    let messages = [Message::user("Hi"), calling(&["a", "b"])];
    let gemini = sent("gemini-3.7-flash", ModelRequest::new(&messages)).await;
    let signature = &gemini[1]["tool_calls"][0]["extra_content"]["google"]["thought_signature"];
    assert_eq!(signature, "skip_thought_signature_validator");
    assert_eq!(
        sent("deepseek-reasoner", ModelRequest::new(&messages)).await[1]["reasoning_content"],
        ""
    );
    assert!(
        !sent("test", ModelRequest::new(&messages))
            .await
            .to_string()
            .contains("extra_content")
    );
}

#[tokio::test]
async fn system_messages_become_one_where_a_template_needs_that() {
    let messages = [
        Message::system("Two."),
        Message::user("Hi"),
        Message::system("Three."),
    ];
    let request = ModelRequest::new(&messages).with_system_prompt("One.");
    let system = |text| json!({ "role": "system", "content": text });
    let user = json!({ "role": "user", "content": "Hi" });
    assert_eq!(
        sent("test", request.clone()).await,
        json!([system("One.\n\nTwo."), user, system("Three.")])
    );
    assert_eq!(
        sent("Qwen/Qwen3.5-9B", request).await,
        json!([system("One.\n\nTwo.\n\nThree."), user])
    );
}

#[tokio::test]
async fn a_critic_gets_a_turn_of_the_users_after_the_writers_reply() {
    let draft = Message::assistant("A draft.");
    let finished = draft.clone().with_finish_reason(FinishReason::Stop);
    for (model, last, count) in [
        ("gemini-3.7-flash", &draft, 3),
        ("anthropic/claude-sonnet-5.6", &draft, 3),
        ("test", &finished, 3),
        ("test", &draft, 2),
    ] {
        let messages = sent(
            model,
            ModelRequest::new([Message::user("Hi"), last.clone()]),
        )
        .await;
        assert_eq!(messages.as_array().unwrap().len(), count, "{model}");
    }
}

#[tokio::test]
async fn a_malformed_call_is_tried_again() {
    let behind_gateway = json!({ "choices": [{ "delta": {}, "finish_reason": "stop", "native_finish_reason": "MALFORMED_FUNCTION_CALL" }] });
    let garbled =
        json!({ "error": { "message": "Failed to call a function.", "code": "tool_use_failed" } });
    for play in [
        Play::stream(stream([], "function_call_filter: MALFORMED_FUNCTION_CALL")),
        Play::stream(data(behind_gateway) + DONE),
        Play::body(400, garbled),
    ] {
        let server = Server::playing([play.clone(), play, saying(Wire::OpenAi, "Yes")]).await;
        assert_eq!(
            ask(&server.model(Wire::OpenAi)).await.unwrap_err().kind(),
            ModelErrorKind::InvalidReply
        );
        let patient = server
            .openai()
            .max_retries(1)
            .max_retry_wait(Default::default());
        assert_eq!(ask(&patient.build().unwrap()).await.unwrap().text(), "Yes");
    }
}

#[tokio::test]
async fn an_overflow_is_known_in_each_servers_words_and_behind_a_gateway() {
    for words in [
        "prompt is too long: 213462 tokens > 200000 maximum",
        "Input is too long for requested model.",
        "This model's maximum prompt length is 131072 but the request contains 537812 tokens.",
        "Please reduce the length of the messages or completion.",
        "request (9000 tokens) exceeds the available context size (4096 tokens)",
        "The number of tokens to keep from the initial prompt is greater than the context length.",
        "The decoder prompt (length 9000) is longer than the maximum model length of 4096.",
        "The input (9000 tokens) is longer than the model's context length (4096 tokens).",
        "Your request exceeded model token limit: 262144",
        "invalid params, context window exceeds limit",
        "Range of input length should be [1, 129024]",
    ] {
        let raw = json!({ "type": "error", "error": { "message": words } }).to_string();
        for error in [
            json!({ "message": words }),
            json!({ "message": "Provider returned error", "code": 400, "metadata": { "raw": raw } }),
            json!({ "message": "Provider returned error", "metadata": { "raw": words } }),
        ] {
            let server = Server::playing([Play::body(400, json!({ "error": error }))]).await;
            let error = ask(&server.model(Wire::OpenAi)).await.unwrap_err();
            assert_eq!(
                (error.kind(), error.to_string().contains(words)),
                (ModelErrorKind::ContextOverflow, true),
                "{error}"
            );
        }
    }
}

#[tokio::test]
async fn a_reply_keeps_its_images_and_claims_no_reason_that_it_was_not_given() {
    let image = json!({ "images": [{ "type": "image_url", "image_url": { "url": "data:image/png;base64,AA==" } }] });
    let server = Server::playing([Play::stream(delta(image) + DONE)]).await;
    let message = ask(&server.model(Wire::OpenAi))
        .await
        .unwrap()
        .into_message();
    assert_eq!(
        message.blocks(),
        [stategraph::message::Image::url("data:image/png;base64,AA==").into()]
    );
    assert_eq!(message.finish_reason(), None);
}

#[tokio::test]
async fn tokens_are_counted_under_each_servers_names() {
    for (usage, expected) in [
        (
            json!({ "prompt_tokens_details": { "cached_tokens": 4, "cache_write_tokens": 3 } }),
            [10, 5, 4, 3, 0],
        ),
        (
            json!({ "prompt_cache_hit_tokens": 4, "cache_creation_input_tokens": 3, "total_tokens": 15 }),
            [10, 5, 4, 3, 0],
        ),
        (json!({ "total_tokens": 45 }), [10, 35, 0, 0, 30]),
    ] {
        let mut body = json!({ "choices": [{ "message": { "content": "Hi" } }], "usage": usage });
        body["usage"]["prompt_tokens"] = 10.into();
        body["usage"]["completion_tokens"] = 5.into();
        let reply = ask(&Server::playing([Play::body(200, body)])
            .await
            .model(Wire::OpenAi))
        .await
        .unwrap();
        let usage = reply.usage().unwrap();
        assert_eq!(
            [
                usage.input_tokens,
                usage.output_tokens,
                usage.cache_read_tokens,
                usage.cache_write_tokens,
                usage.reasoning_tokens
            ],
            expected
        );
    }
}
