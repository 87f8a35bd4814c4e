//! Bearer tokens that come from a callback.

use std::{
    future::pending,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use serde_json::json;
use stategraph::mcp::{Http, Mcp, McpBuilder};

use super::{Listening, assert_fails, text_of};

/// What the callback gives next. Some values have it misbehave instead.
#[derive(Clone)]
struct Vault(Arc<Mutex<&'static str>>);

impl Vault {
    fn of(token: &'static str, server: &Listening) -> (Self, McpBuilder<Http>) {
        let vault = Self(Arc::new(Mutex::new(token)));
        let read = vault.clone();
        let options = Mcp::http(server.url("/private")).bearer_token_callback(move || {
            let token = *read.0.lock().unwrap();
            async move {
                match token {
                    "fail" => Err("the vault is sealed".into()),
                    "panic" => panic!("the vault fell over"),
                    "hang" => pending().await,
                    _ => Ok(token.to_owned()),
                }
            }
        });
        (vault, options)
    }

    fn set(&self, token: &'static str) {
        *self.0.lock().unwrap() = token;
    }
}

async fn assert_works(client: &Mcp) {
    assert_eq!(text_of(client, "math.add", json!({"a": 1})).await, "1");
}

#[tokio::test]
async fn a_fresh_token_is_used_after_the_old_one_expires() {
    let server = Listening::ours();
    let (vault, options) = Vault::of("open-sesame\n", &server);
    let options = options.bearer_token("a-fixed-token");
    let client = options.clone().connect().await.unwrap();
    text_of(&client, "expire", json!({"next": "second-sesame"})).await;

    // The server quotes the token that it refuses.
    let refused = assert_fails(
        client.call("pid", json!({})).await,
        "Bearer [hidden] is wrong",
    );
    let shown = format!("{refused} {options:?} {client:?}");
    assert!(!shown.contains("sesame"), "{shown}");

    vault.set("second-sesame");
    assert_works(&client).await;
    assert_fails(client.call("forget", json!({})).await, "no such tool");
    assert_works(&client).await;
}

#[tokio::test]
async fn the_callback_is_asked_once_for_each_request() {
    let server = Listening::ours();
    let asked = Arc::new(AtomicU32::new(0));
    let counter = asked.clone();
    let options = Mcp::http(server.url("/modern")).bearer_token_callback(move || {
        let number = counter.fetch_add(1, Ordering::SeqCst);
        async move { Ok(format!("token-{number}")) }
    });
    let client = options.connect().await.unwrap();
    assert_eq!(asked.load(Ordering::SeqCst), 1);
    text_of(&client, "history", json!({})).await;
    assert_eq!(asked.load(Ordering::SeqCst), 2);
}

#[tokio::test]
async fn a_fixed_token_that_expires_gets_advice() {
    let server = Listening::ours();
    let options = Mcp::http(server.url("/private")).bearer_token("open-sesame");
    let client = options.connect().await.unwrap();
    text_of(&client, "expire", json!({"next": "a challenge"})).await;
    assert_fails(
        client.call("pid", json!({})).await,
        "use `bearer_token_callback`",
    );
}

#[tokio::test]
async fn a_callback_that_fails_fails_only_its_request() {
    let server = Listening::ours();
    let (vault, options) = Vault::of("open-sesame", &server);
    let client = options.clone().connect().await.unwrap();
    for (token, problem) in [
        ("fail", "failed: the vault is sealed"),
        ("panic", "failed: it panicked: the vault fell over"),
        (" ", "gave an empty token"),
        ("open\nsesame", "gave a token with a line break"),
    ] {
        vault.set(token);
        let in_call = format!("the call of `pid`: `bearer_token_callback` {problem}");
        let shown = assert_fails(client.call("pid", json!({})).await, &in_call);
        assert!(!shown.contains("sesame"), "{shown}");
        let in_greeting = format!("greeted: `bearer_token_callback` {problem}");
        assert_fails(options.clone().connect().await, &in_greeting);
    }
    vault.set("open-sesame");
    assert_works(&client).await;
}

#[tokio::test]
async fn a_callback_that_hangs_is_named() {
    let server = Listening::ours();
    let (vault, options) = Vault::of("open-sesame", &server);
    let client = options.clone().connect().await.unwrap();

    vault.set("hang");
    tokio::time::pause();
    let problem = "`bearer_token_callback` gave no token within 30s";
    assert_fails(client.call("pid", json!({})).await, problem);
    assert_fails(options.clone().connect().await, problem);
    let hasty = options.timeout(Duration::from_secs(4));
    assert_fails(hasty.connect().await, "no token within 2s");

    tokio::time::resume();
    vault.set("open-sesame");
    assert_works(&client).await;
}
