//! Threads from LangGraph are served, if they are imported as the manual says.

use std::fs;

use serde_json::json;
use stategraph::{Memory, from_langgraph::LangGraphDb, model::ScriptedModel, prelude::*};
use stategraph_server::Server;

use crate::rig::{Served, by_key, each, run, say, sqlite_file};

const SOURCE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../examples/tests/langgraph/langgraph.sqlite"
);
const CHAT: &str = "00000000-0000-4000-8000-000000000001";
const APPROVAL: &str = "00000000-0000-4000-8000-000000000002";

#[tokio::test]
async fn imported_threads_are_found_and_go_on_for_their_owner_alone() {
    let (source, _folder) = sqlite_file();
    fs::copy(SOURCE, &source).unwrap();
    let ours = Memory::new();
    let app = create_agent(ScriptedModel::new()).build().unwrap();
    let app = app.with_checkpointer(ours.clone()).with_name("agent");
    let theirs = LangGraphDb::open(&source).await.unwrap();
    let report = theirs
        .threads_into(&app, |thread| ["chat", "approval"].contains(&thread.id()))
        .map_id(|thread| match thread.id() {
            "chat" => format!("ada/{CHAT}"),
            _ => format!("ada/{APPROVAL}"),
        })
        .thread_metadata(|_| [("stategraph.owner", "ada"), ("graph_id", "agent")])
        .await;
    assert_eq!(report.unwrap().imported(), 2);

    let served = Served::on(by_key(Server::new(ours))).await;
    let ada = served.client.as_user("ada");
    let search = json!({ "metadata": { "graph_id": "agent" } });
    let found = ada.post("/threads/search", search).await;
    assert_eq!(each(&found, "/thread_id"), json!([APPROVAL, CHAT]));
    assert_eq!(each(&found, "/status"), json!(["interrupted", "idle"]));

    let chat = format!("/threads/{CHAT}");
    let before = ada.state(&chat).await["values"]["messages"].take();
    let after = ada.wait(&chat, run("agent", say("Again"))).await["messages"].take();
    let (before, after) = (before.as_array().unwrap(), after.as_array().unwrap());
    assert!(!before.is_empty() && after.starts_with(before));
    assert_eq!(after.len(), before.len() + 2);

    let approval = format!("/threads/{APPROVAL}");
    let command = json!({ "resume": { "decisions": [{ "type": "reject" }] } });
    let answer = json!({ "assistant_id": "agent", "command": command });
    ada.wait(&approval, answer).await;
    assert_eq!(ada.status(&approval).await, "idle");

    let bob = served.client.as_user("bob");
    assert!(bob.is_gone(&chat).await);
    assert_eq!(bob.post("/threads/search", json!({})).await, json!([]));
}
