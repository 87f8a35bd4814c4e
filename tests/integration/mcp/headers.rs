//! Protocol 2026-07-28, where a tool may want arguments mirrored into headers.

use serde_json::json;
use stategraph::{mcp::Mcp, prelude::*};

use super::{Listening, assert_fails, text_of};

async fn connected() -> (Listening, Mcp) {
    let server = Listening::ours();
    let client = Mcp::http(server.url("/modern")).connect().await.unwrap();
    assert_eq!(history(&client).await, "server/discover");
    (server, client)
}

async fn history(client: &Mcp) -> String {
    text_of(client, "history", json!({})).await
}

async fn assert_in_stock(client: &Mcp) {
    let answer = text_of(client, "stock", json!({"region": "north"})).await;
    assert_eq!(answer, "in stock in north");
}

#[tokio::test]
async fn a_tool_that_was_never_listed_gets_its_headers() {
    let (_server, client) = connected().await;
    assert_in_stock(&client).await;
    assert_in_stock(&client).await;
    assert_eq!(history(&client).await, "stock tools/list stock stock");
}

#[tokio::test]
async fn a_changed_schema_is_fetched_although_the_listing_is_cached() {
    let (_server, client) = connected().await;
    let _: Vec<Tool> = client.tools().await.unwrap();
    text_of(&client, "rename", json!({})).await;
    assert_in_stock(&client).await;
    assert_eq!(
        history(&client).await,
        "tools/list rename stock tools/list stock"
    );
}

#[tokio::test]
async fn a_tool_gets_its_headers_after_a_reconnect() {
    let (_server, client) = connected().await;
    let _: Vec<Tool> = client.tools().await.unwrap();
    assert_fails(client.call("hang_up", json!({})).await, "`hang_up`");
    assert_in_stock(&client).await;
    assert_eq!(
        history(&client).await,
        "tools/list server/discover stock tools/list stock"
    );
}

#[tokio::test]
async fn a_second_refusal_is_final() {
    let (_server, client) = connected().await;
    assert_fails(client.call("picky", json!({})).await, "a header is wrong");
    assert_eq!(history(&client).await, "picky tools/list picky");
}

#[tokio::test]
async fn a_server_may_ask_to_be_called_again() {
    let (_server, client) = connected().await;
    assert_eq!(text_of(&client, "later", json!({})).await, "resumed");
}
