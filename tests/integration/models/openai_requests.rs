//! What the OpenAI client sends.

use serde_json::{Value, json};
use stategraph::{
    message::Image,
    model::{MaxTokensField, ModelErrorKind, OpenAiBuilder, ResponseSchema, ToolChoice, ToolSpec},
    prelude::*,
};

use super::{
    ask, calling,
    frames::{openai::*, saying},
    server::{Play, Server, Wire},
    tool,
};

/// The body that the server accepted.
async fn sent(
    configure: impl FnOnce(OpenAiBuilder) -> OpenAiBuilder,
    request: ModelRequest<'_>,
) -> Value {
    let server = Server::playing([saying(Wire::OpenAi, "Yes")]).await;
    configure(server.openai())
        .build()
        .unwrap()
        .chat(request)
        .await
        .unwrap();
    server.last_body()
}

fn hello() -> ModelRequest<'static> {
    ModelRequest::new(vec![Message::user("Hi")])
}

#[tokio::test]
async fn a_plain_request_has_only_what_every_server_knows() {
    let messages = [Message::user("Hi").with_metadata("private", true)];
    let expected = json!({
        "model": "test", "stream": true, "stream_options": { "include_usage": true },
        "messages": [{ "role": "system", "content": "Be brief." }, { "role": "user", "content": "Hi" }],
    });
    assert_eq!(
        sent(
            |model| model,
            ModelRequest::new(&messages).with_system_prompt("Be brief.")
        )
        .await,
        expected
    );
}

#[tokio::test]
async fn the_request_overrides_the_builder_and_the_limit_has_a_choice_of_field() {
    let body = sent(
        |model| model.max_tokens(9).temperature(0.5),
        hello().with_temperature(0.1),
    )
    .await;
    assert_eq!(
        (&body["max_tokens"], &body["temperature"]),
        (&json!(9), &json!(0.1))
    );

    let reasoning = |model: OpenAiBuilder| {
        model
            .model("o3")
            .max_tokens_field(MaxTokensField::MaxCompletionTokens)
    };
    assert_eq!(
        sent(reasoning, hello().with_max_tokens(5)).await["max_completion_tokens"],
        5
    );

    let refused = ask(&Server::playing([])
        .await
        .openai()
        .model("o3")
        .max_tokens(5)
        .build()
        .unwrap())
    .await;
    assert_eq!(refused.unwrap_err().kind(), ModelErrorKind::InvalidRequest);
}

#[tokio::test]
async fn extra_fields_add_merge_and_remove() {
    let body = sent(
        |model| {
            model
                .extra_body("top_p", 0.5)
                .extra_body("stream_options", Value::Null)
        },
        hello(),
    )
    .await;
    assert_eq!(
        (&body["top_p"], body.get("stream_options")),
        (&json!(0.5), None)
    );
    let body = sent(
        |model| model.extra_body("stream_options", json!({ "include_obfuscation": false })),
        hello(),
    )
    .await;
    assert_eq!(
        body["stream_options"],
        json!({ "include_usage": true, "include_obfuscation": false })
    );
}

#[tokio::test]
async fn a_named_tool_is_required_as_the_only_one() {
    let tools = [
        tool("a"),
        ToolSpec::new("b", "", json!({ "type": "object" })),
    ];
    for (choice, wire, names) in [
        (ToolChoice::Auto, Value::Null, vec!["a", "b"]),
        (ToolChoice::None, json!("none"), vec!["a", "b"]),
        (ToolChoice::Required, json!("required"), vec!["a", "b"]),
        (ToolChoice::Tool("b".into()), json!("required"), vec!["b"]),
    ] {
        let body = sent(
            |model| model,
            hello().with_tools(&tools).with_tool_choice(choice),
        )
        .await;
        let offered: Vec<_> = body["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| &tool["function"]["name"])
            .collect();
        assert_eq!(offered, names);
        assert_eq!(body["tool_choice"], wire);
    }
}

#[tokio::test]
async fn results_are_text_so_errors_are_marked_and_pictures_follow() {
    let messages = [
        Message::user("Look")
            .with_name("Ann Lee")
            .with_block(Image::url("http://localhost/a.png")),
        calling(&["a", "b"]),
        Message::tool("a", "A chart")
            .with_block(Image::base64("image/png", "AAAA"))
            .with_block("of rain"),
        Message::tool_error("b", "no such city"),
    ];
    let body = sent(|model| model, ModelRequest::new(&messages)).await;
    let messages = &body["messages"];
    assert_eq!(
        messages[0]["content"][1]["image_url"]["url"],
        "http://localhost/a.png"
    );
    assert_eq!(
        [&messages[2]["content"], &messages[3]["content"]],
        ["A chart\nof rain", "Error: no such city"]
    );
    assert_eq!(
        messages[4]["content"][1]["image_url"]["url"],
        "data:image/png;base64,AAAA"
    );
}

#[tokio::test]
async fn a_schema_is_made_strict_where_strict_mode_can_express_it() {
    let item = json!({ "oneOf": [{ "const": "none" }, { "type": "object", "properties": { "format": { "type": "string" } } }] });
    let closable = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "required": ["items"],
        "properties": {
            "age": { "type": ["integer", "null"], "minimum": 0, "description": "In years" },
            "items": { "type": "array", "items": item },
        },
    });
    let map = json!({ "type": "object", "properties": { "by": { "type": "object", "additionalProperties": { "type": "string" } } } });
    let request = |schema: &Value| {
        let tools = vec![ToolSpec::new("f", "", schema.clone())];
        hello()
            .with_tools(tools)
            .with_response_schema(ResponseSchema::new("Vec<Person>", schema.clone()))
    };

    let body = sent(|model| model.strict_tools(true), request(&closable)).await;
    let format = &body["response_format"]["json_schema"];
    assert_eq!(
        [&format["strict"], &body["tools"][0]["function"]["strict"]],
        [true, true]
    );
    assert_eq!(format["schema"]["required"], json!(["items", "age"]));
    assert_eq!(
        format["schema"]["properties"]["age"]["description"],
        "In years (minimum: 0)"
    );

    let body = sent(|model| model.strict_tools(true), request(&map)).await;
    assert_eq!(body["response_format"]["json_schema"]["strict"], false);
    assert_eq!(
        [
            &body["response_format"]["json_schema"]["schema"],
            &body["tools"][0]["function"]["parameters"]
        ],
        [&map; 2]
    );
}

#[tokio::test]
async fn opaque_fields_go_back_to_their_own_vendor_alone() {
    let details = |n| json!({ "reasoning_details": [{ "data": n }] });
    let deltas = [
        json!({ "reasoning": "Hm" }),
        details(1),
        details(2),
        json!({ "content": "Yes" }),
    ];
    let server = Server::playing([Play::stream(stream(deltas, "stop"))]).await;
    let messages = [
        Message::user("Hi"),
        ask(&server.model(Wire::OpenAi))
            .await
            .unwrap()
            .into_message(),
    ];

    let own = sent(|model| model, ModelRequest::new(&messages)).await;
    let expected = json!({
        "role": "assistant", "content": "Yes", "reasoning": "Hm", "reasoning_details": [{ "data": 1 }, { "data": 2 }],
    });
    assert_eq!(own["messages"][1], expected);
    let other = sent(|model| model.vendor("other"), ModelRequest::new(&messages)).await;
    assert_eq!(
        other["messages"][1],
        json!({ "role": "assistant", "content": "Yes" })
    );
}
