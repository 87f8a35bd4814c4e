//! The client against a server on the official Python SDK. `.ci/live-mcp` installs that and runs
//! these.

use std::{env, process::Command, time::Duration};

use serde_json::json;
use stategraph::{
    mcp::Mcp,
    message::{Block, File, ToolCall},
    model::ScriptedModel,
    prelude::*,
};

use super::{Listening, text_of};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/mcp-server/official.py");

fn python() -> String {
    env::var("STATEGRAPH_MCP_PYTHON").expect("run this test through .ci/live-mcp")
}

async fn check(server: Mcp) {
    assert_eq!(server.instructions(), Some("A shop."));
    // This comes before any listing, so the client does not know of the header yet.
    let stock = text_of(&server, "stock", json!({"region": "nørth"})).await;
    assert_eq!(stock, "in stock in nørth");

    let found = text_of(&server, "search", json!({})).await;
    assert_eq!(found, "Found 2 orders.\n{\"ids\":[4,7]}");
    let quotes = text_of(&server, "quotes", json!({})).await;
    assert_eq!(quotes.matches("milk").count(), 1, "{quotes}");

    let tools: Vec<Tool> = server.tools().await.unwrap();
    let price = tools
        .iter()
        .find(|tool| tool.spec().name() == "shop.price")
        .unwrap()
        .spec();
    assert_eq!(price.description(), "The price of some pieces.");
    assert_eq!(price.parameters()["required"], json!(["item", "pieces"]));
    for tool in &tools {
        let spec = tool.spec();
        assert_eq!(spec.annotations()["destructiveHint"], spec != price);
    }

    let calls = [
        ToolCall::new("1", "shop.price", json!({"item": "té\0a", "pieces": 3})),
        ToolCall::new("2", "picture", json!({"height": 8000})),
        ToolCall::new("3", "shop.price", json!({"item": "tea", "pieces": "many"})),
        ToolCall::new("4", "order", "{}"),
        ToolCall::new("5", "picture", json!({"height": 8001})),
        ToolCall::new("6", "bill", "{}"),
    ];
    let model = ScriptedModel::new()
        .reply(Message::new(Role::Assistant).with_blocks(calls.map(Block::from)));
    let agent = create_agent(model.reply("Done."))
        .tools(tools)
        .build()
        .unwrap();
    let chat = agent
        .invoke(MessagesState::update().messages(Message::user("Go")))
        .await
        .unwrap();
    let results = &chat.messages[2..8];
    assert_eq!(
        results.iter().map(Message::is_error).collect::<Vec<_>>(),
        [false, false, true, true, false, false],
        "{results:?}"
    );
    assert_eq!(
        results[0].text().parse::<serde_json::Value>().unwrap(),
        json!({"item": "té\0a", "total": 12})
    );
    assert!(
        matches!(results[1].blocks(), [Block::Image(_)]),
        "{:?}",
        results[1]
    );
    assert!(results[2].text().contains("pieces"), "{:?}", results[2]);
    assert!(
        results[3].text().contains("out of stock"),
        "{:?}",
        results[3]
    );
    assert!(
        results[4].text().contains("1 by 8001 pixels"),
        "{:?}",
        results[4]
    );
    let bill = File::base64("application/pdf", "JVBERi0xLjcK").with_name("may.pdf");
    assert_eq!(results[5].blocks(), [bill.into()]);

    tokio::select! {
        answer = server.call("hang", json!({})) => panic!("{answer:?}"),
        _ = text_of(&server, "wait_for", json!({"event": "started"})) => {}
    }
    assert_eq!(
        text_of(&server, "wait_for", json!({"event": "cancelled"})).await,
        "cancelled"
    );
    server.close().await;
}

#[tokio::test]
#[ignore = "needs the Python SDK; run .ci/live-mcp"]
async fn over_stdio() {
    check(
        Mcp::stdio(python())
            .args([SCRIPT, "stdio"])
            .connect()
            .await
            .unwrap(),
    )
    .await;
}

#[tokio::test]
#[ignore = "needs the Python SDK; run .ci/live-mcp"]
async fn over_http() {
    let server = Listening::start(Command::new(python()).args([SCRIPT, "http"]));
    check(Mcp::http(server.url("/mcp")).connect().await.unwrap()).await;
}

#[tokio::test]
#[ignore = "needs the Python SDK; run .ci/live-mcp"]
async fn progress_outlasts_the_timeout() {
    let timeout = Duration::from_secs(4);
    let listening = Listening::start(Command::new(python()).args([SCRIPT, "http"]));
    // The token's layer must pass the stream of reports on.
    let http = Mcp::http(listening.url("/mcp"))
        .bearer_token_callback(|| async { Ok("unchecked".to_owned()) })
        .timeout(timeout);
    let stdio = Mcp::stdio(python())
        .args([SCRIPT, "stdio"])
        .timeout(timeout);
    let count = async |server: Mcp| text_of(&server, "count", json!({"seconds": 5})).await;
    let (http, stdio) = tokio::try_join!(http.connect(), stdio.connect()).unwrap();
    let answers: [String; 2] = tokio::join!(count(http), count(stdio)).into();
    assert_eq!(answers, ["counted"; 2]);
}
