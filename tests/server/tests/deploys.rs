//! Graphs of the tests' own: one with required input, and one that a deploy has changed.

use serde_json::{Value, json};
use stategraph::{node, prelude::*};
use stategraph_server::Server;

use crate::rig::{Served, run, text, with};

#[derive(GraphState, Clone, Default)]
struct Letter {
    name: Option<String>,
    text: String,
}

#[node(Letter -> text)]
fn greet(name: &str) -> String {
    format!("Dear {name}")
}

graph! {
    #[inputs(name)]
    Before<Letter> {
        nodes { greet }
        START -> greet -> END;
    }
}

graph! {
    #[inputs(name)]
    After<Letter> {
        nodes { address = greet }
        START -> address -> END;
    }
}

#[tokio::test]
async fn required_input_is_neither_absent_nor_null() {
    let served = Served::with(|server| server.graph("letter", Before::new())).await;
    for input in [json!({}), json!({ "name": null })] {
        let detail = served
            .client
            .refused(422, "POST", "/runs", run("letter", input))
            .await;
        assert!(detail.contains("`name`"), "{detail}");
    }
}

#[tokio::test]
async fn a_thread_that_no_longer_fits_says_so() {
    let database = Memory::new();
    let before = Served::on(Server::new(database.clone()).graph("letter", Before::new())).await;
    let thread = before.client.thread().await;
    let pausing = with(
        run("letter", json!({ "name": "Ada" })),
        json!({ "interrupt_before": "greet" }),
    );
    before.client.wait(&thread, pausing).await;
    before.shut_down().await;

    let after = Served::on(Server::new(database).graph("letter", After::new())).await;
    let detail = after
        .client
        .refused(409, "GET", &format!("{thread}/state"), Value::Null)
        .await;
    assert!(detail.contains("the graph has changed"), "{detail}");
    assert_eq!(
        text(&after.client.post("/threads/search", json!({})).await[0]["error"]),
        detail
    );
}
