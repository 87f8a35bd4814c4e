//! Assistants, their versions, and what they tell of their graphs.

use serde_json::{Value, json};

use crate::rig::{Served, each, run, text, with};

#[tokio::test]
async fn versions_are_kept_and_any_can_be_the_current_one() {
    let served = Served::new().await;
    let client = &served.client;
    let body = json!({
        "graph_id": "worker",
        "context": { "salute": "hi", "user": "a" },
        "metadata": { "a": 1 },
    });
    let made = client.post("/assistants", body).await;
    let id = text(&made["assistant_id"]);
    let path = format!("/assistants/{id}");
    let greeting =
        async |more| client.wait("", with(run(id, json!({})), more)).await["greeting"].take();
    assert_eq!(
        greeting(json!({ "context": { "user": "b" } })).await,
        "hi b"
    );

    let change = json!({ "context": { "user": "c" }, "metadata": { "b": 2 } });
    let patched = client.ok("PATCH", &path, change).await;
    assert_eq!(patched["metadata"], json!({ "a": 1, "b": 2 }));
    assert_eq!(greeting(json!({})).await, "hello c");

    client
        .post(&format!("{path}/latest"), json!({ "version": 1 }))
        .await;
    assert_eq!(greeting(json!({})).await, "hi a");
    client.ok("PATCH", &path, json!({ "name": "third" })).await;
    let versions = client.post(&format!("{path}/versions"), json!({})).await;
    assert_eq!(each(&versions, "/version"), json!([3, 2, 1]));

    client.ok("DELETE", &path, Value::Null).await;
    assert!(client.is_gone(&path).await);
    client
        .refused(409, "DELETE", "/assistants/worker", Value::Null)
        .await;
}

#[tokio::test]
async fn a_search_is_paged() {
    let served = Served::new().await;
    let search =
        |offset| json!({ "sort_by": "name", "sort_order": "asc", "limit": 4, "offset": offset });
    let first = served
        .client
        .send("POST", "/assistants/search", search(0))
        .await;
    assert_eq!(
        each(&first.body, "/name"),
        json!(["agent", "chat", "counter", "nested"])
    );
    assert_eq!(first.headers["x-pagination-next"], "4");
    let last = served
        .client
        .send("POST", "/assistants/search", search(4))
        .await;
    assert_eq!(
        each(&last.body, "/name"),
        json!(["notes", "survey", "worker"])
    );
    assert!(!last.headers.contains_key("x-pagination-next"));
}

#[tokio::test]
async fn a_graph_opens_its_subgraphs_on_request() {
    let served = Served::new().await;
    let edges = async |path| {
        let graph = served.client.get(path).await;
        let line = |edge: &Value| format!("{} {}", text(&edge["source"]), text(&edge["target"]));
        let mut lines = Vec::from_iter(graph["edges"].as_array().unwrap().iter().map(line));
        lines.sort();
        lines.join(", ")
    };
    assert_eq!(
        edges("/assistants/nested/graph").await,
        "__start__ trim, child wrap, trim child, wrap __end__"
    );
    assert_eq!(
        edges("/assistants/nested/graph?xray=true").await,
        "__start__ trim, child:review wrap, child:shout child:review, trim child:shout, wrap __end__"
    );
}

#[tokio::test]
async fn schemas_are_the_given_ones_or_name_the_fields() {
    let served = Served::new().await;
    let given = served.client.get("/assistants/worker/schemas").await;
    assert_eq!(
        given["input_schema"]["properties"]["fail"]["type"],
        "boolean"
    );
    assert_eq!(
        given["context_schema"]["properties"]["user"]["type"],
        "string"
    );
    let named = served.client.get("/assistants/chat/schemas").await;
    assert_eq!(
        named["state_schema"]["properties"],
        json!({ "messages": {} })
    );
}
