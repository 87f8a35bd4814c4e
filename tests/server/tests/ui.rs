//! The routes of the page. `.ci/browser` tests the page itself.

use serde_json::{Value, json};
use stategraph::Memory;
use stategraph_server::Server;
use uuid::Uuid;

use crate::rig::{Client, Served, Things, each, requests, run, text};

#[tokio::test]
async fn the_page_is_off_unless_it_is_asked_for() {
    let served = Served::on(Server::new(Memory::new())).await;
    let client = &served.client;
    let mut all = requests(&Things::new(client).await);
    all.retain(|request| request.route.starts_with("/ui"));
    assert!(all.len() > 5);
    for request in all {
        client
            .refused(404, request.method, &request.path, request.body)
            .await;
    }
}

#[tokio::test]
async fn a_title_is_the_start_of_the_first_input() {
    let served = Served::new().await;
    let client = &served.client;
    let blocks = json!([{ "type": "text", "text": "Look" }]);
    for (graph, input, title) in [
        ("chat", json!({ "messages": " a\n\tb " }), json!("a b")),
        (
            "chat",
            json!({ "messages": [["system", "Be brief"], { "type": "human", "content": blocks }] }),
            json!("Look"),
        ),
        (
            "chat",
            json!({ "messages": "é".repeat(100_000) }),
            json!("é".repeat(120)),
        ),
        (
            "counter",
            json!({ "target": 2, "log": ["a"], "stray": 1 }),
            json!("target: 2, log: [\"a\"]"),
        ),
        ("counter", json!({}), Value::Null),
    ] {
        let thread = client.thread().await;
        client.wait(&thread, run(graph, input)).await;
        client
            .wait(&thread, run(graph, json!({ "messages": "later" })))
            .await;
        let listed = client.get(&format!("/ui/threads?graph={graph}")).await;
        assert_eq!(listed["threads"][0]["title"], title);
        assert!(
            !client.get(&thread).await["metadata"]
                .to_string()
                .contains("title")
        );
    }
}

async fn start(client: &Client, thread: &str, body: &Value) -> String {
    let path = format!("/ui{thread}/runs?graph=worker");
    client.post(&path, body.clone()).await;
    format!("{thread}/runs/{}", text(&body["run_id"]))
}

#[tokio::test]
async fn a_repeated_request_makes_one_run_with_the_threads_assistant_and_context() {
    let served = Served::new().await;
    let client = &served.client;
    let assistant = json!({ "graph_id": "worker", "context": { "salute": "hi" } });
    let assistant = client.post("/assistants", assistant).await["assistant_id"].take();
    let thread = client.thread().await;
    let first = json!({ "assistant_id": assistant, "input": {}, "context": { "user": "ada" } });
    client.wait(&thread, first).await;

    let body = json!({ "run_id": Uuid::now_v7(), "action": { "input": { "greeting": "" } } });
    for _ in 0..2 {
        let run = start(client, &thread, &body).await;
        assert_eq!(client.join(&run).await["greeting"], "hi ada");
    }
    let runs = client.get(&format!("{thread}/runs")).await;
    assert_eq!(each(&runs, "/assistant_id"), json!([assistant, assistant]));
}

#[tokio::test]
async fn input_does_not_queue_behind_a_run_that_may_end_in_a_question() {
    let served = Served::new().await;
    let client = &served.client;
    let thread = client.thread().await;
    client.start_stuck(&thread).await;
    let body = json!({ "run_id": Uuid::now_v7(), "action": { "input": {} } });
    let path = format!("/ui{thread}/runs?graph=worker");
    assert!(
        client
            .refused(409, "POST", &path, body)
            .await
            .contains("busy")
    );
}

#[tokio::test]
async fn the_inbox_pages_through_all_graphs_newest_first() {
    let served = Served::new().await;
    let client = &served.client;
    let mut waiting = Vec::new();
    for place in 0..120 {
        let thread = client.thread().await;
        let graph = ["survey", "nested", "counter", "nested"][place % 4];
        client
            .wait(&thread, run(graph, json!({ "ask": true })))
            .await;
        if graph != "counter" {
            waiting.insert(0, thread);
        }
    }
    let mut listed = Vec::new();
    let mut after = json!("");
    while let Some(cursor) = after.as_str() {
        let mut page = client.get(&format!("/ui/inbox?after={cursor}")).await;
        let threads = page["threads"].as_array().unwrap().iter();
        listed.extend(threads.map(|thread| format!("/threads/{}", text(&thread["id"]))));
        after = page["next"].take();
    }
    assert_eq!(listed, waiting);
}
