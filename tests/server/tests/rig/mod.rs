//! What the tests share: a client, servers on loopback, and a request for every route.

mod client;
mod routes;
mod served;

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

pub use self::{
    client::{Client, Frame},
    routes::{Things, requests},
    served::{Served, by_key, postgres_url, sqlite_file},
};

/// Only a test that is going to fail waits so long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `probe` holds.
pub async fn until(mut probe: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !probe().await {
            sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(PATIENCE, polling)
        .await
        .expect("it never came true");
}

pub fn say(text: &str) -> Value {
    json!({ "messages": [{ "role": "user", "content": text }] })
}

/// The body of a run.
pub fn run(graph: &str, input: Value) -> Value {
    json!({ "assistant_id": graph, "input": input })
}

/// `body` with the fields of `more`.
pub fn with(mut body: Value, more: Value) -> Value {
    for (field, value) in more.as_object().unwrap() {
        body[field] = value.clone();
    }
    body
}

/// The value at `pointer` in each entry of `list`.
pub fn each(list: &Value, pointer: &str) -> Value {
    let entries = list
        .as_array()
        .unwrap_or_else(|| panic!("{list} is no list"));
    entries
        .iter()
        .map(|entry| entry.pointer(pointer).cloned())
        .collect()
}

pub fn text(json: &Value) -> &str {
    json.as_str().unwrap_or_else(|| panic!("{json} is no text"))
}
