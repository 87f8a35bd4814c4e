//! Calls to an embedding model.

use serde_json::{Value, json};
use stategraph::{
    model::OpenAiEmbeddings,
    store::{Embed, Embeddings},
};

use super::{
    DONE, ENDING, failed,
    recorder::{Spans, record_with},
};
use crate::models::server::{KEY, Play, Server};

fn vectors(count: usize, tokens: u64) -> Play {
    let data: Value = (0..count).map(|_| json!({ "embedding": [1, 0] })).collect();
    let usage = json!({ "prompt_tokens": tokens });
    Play::body(
        200,
        json!({ "data": data, "model": "test-v2", "usage": usage }),
    )
}

/// Embeds 33 texts, which takes two requests, with content turned on.
fn embed(second_reply: Play) -> Spans {
    record_with("stategraph=trace", true, async {
        let server = Server::playing([vectors(32, 64), second_reply]).await;
        let model = OpenAiEmbeddings::builder()
            .base_url(format!("{}/v1", server.url))
            .api_key(KEY)
            .model("test")
            .dimensions(2)
            .build()
            .unwrap();
        _ = model.embed(&Embed::documents(["private"; 33])).await;
    })
}

#[test]
fn one_span_adds_up_the_requests_of_a_call() {
    let spans = embed(vectors(1, 2));
    assert_eq!(spans.paths("embeddings"), ["embeddings test"]);
    let span = spans.named("embeddings")[0];
    for (field, value) in [
        ("otel.kind", "client"),
        ("gen_ai.operation.name", "embeddings"),
        ("gen_ai.provider.name", "openai"),
        ("gen_ai.request.model", "test"),
        ("gen_ai.request.encoding_formats", r#"["float"]"#),
        ("gen_ai.embeddings.dimension.count", "2"),
        ("gen_ai.response.model", "test-v2"),
        ("gen_ai.usage.input_tokens", "66"),
        ("server.address", "127.0.0.1"),
    ] {
        assert_eq!(span.get([field]), [value], "{field}");
    }
    assert_eq!(span.get(ENDING), DONE);
    assert!(!spans.mention("private"), "{spans:#?}");
}

#[test]
fn a_failure_keeps_the_tokens_that_were_spent_and_hides_the_key() {
    let refusal = json!({ "error": { "message": format!("bad key {KEY}") } });
    let spans = embed(Play::body(401, refusal));
    let span = spans.named("embeddings")[0];
    assert_eq!(span.get(ENDING), failed("Auth"));
    assert_eq!(
        span.get(["http.response.status_code", "gen_ai.usage.input_tokens"]),
        ["401", "64"]
    );
    assert!(spans.mention("bad key [hidden]") && !spans.mention(KEY));
}
