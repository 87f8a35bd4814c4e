//! Graphs of the tests' own: with required input, with a context, and as deploys change them.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};
use stategraph::{node, prelude::*, testing::TestClock};
use stategraph_server::Server;

use crate::rig::{Frame, Served, run, text, with};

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
    let before = Server::new(database.clone()).graph("letter", Before::new());
    let thread = pause_at("greet", before).await;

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

graph! {
    #[inputs(name)]
    #[removed(greet -> address)]
    Declared<Letter> {
        nodes { address = greet }
        START -> address -> END;
    }
}

/// Leaves a thread that is paused before `node`, and gives its path.
async fn pause_at(node: &str, server: Server) -> String {
    let served = Served::on(server).await;
    let thread = served.client.thread().await;
    let pausing = with(
        run("letter", json!({ "name": "Ada" })),
        json!({ "interrupt_before": node }),
    );
    served.client.wait(&thread, pausing).await;
    served.shut_down().await;
    thread
}

#[tokio::test]
async fn a_server_checks_its_threads_and_shows_a_removed_node_as_its_successor() {
    let database = Memory::new();
    let server = || Server::new(database.clone());
    let thread = pause_at("greet", server().graph("letter", Before::new())).await;

    let careless = server().graph("letter", After::new());
    let reports = careless.check_threads().await.unwrap();
    assert_eq!(
        reports["letter"].errors()[0].kind(),
        ErrorKind::GraphChanged
    );

    let declared = server().graph("letter", Declared::new());
    let reports = declared.check_threads().await.unwrap();
    assert!(reports["letter"].is_complete() && reports["letter"].visited() == 1);
    let served = Served::on(declared).await;
    assert_eq!(
        served.client.state(&thread).await["next"],
        json!(["address"])
    );
}

#[tokio::test]
async fn an_old_server_says_that_it_cannot_show_what_a_new_one_has_done() {
    let database = Memory::new();
    let new = Server::new(database.clone()).graph("letter", After::new());
    let new = Served::on(new).await;
    let old = Server::new(database).graph("letter", Before::new());
    let old = Served::on(old.limits(|limits| limits.concurrent_runs = 0)).await;

    let thread = old.client.thread().await;
    let pausing = with(
        run("letter", json!({ "name": "Ada" })),
        json!({ "interrupt_before": "address" }),
    );
    let filter = json!({ "channels": ["lifecycle"] });
    let path = format!("{thread}/stream/events");
    let mut events = old.client.stream("POST", &path, filter).await;
    let paused = new.client.start(&thread, pausing).await;
    let failure = old.client.join(&paused).await["__error__"].take();
    assert_eq!(failure["error"], "GraphChanged");
    assert!(text(&failure["message"]).contains("do not send it again"));

    // A stream that broke off would only have its client come back in vain.
    let from_start = old.client.with_header("last-event-id", "-1");
    let path = format!("{paused}/stream");
    let stream = from_start.stream("GET", &path, Value::Null).await;
    let last = stream.rest().await.pop().unwrap();
    assert_eq!((&*last.event, &last.data), ("error", &failure));
    let has_failed = |frame: &Frame| frame.data["params"]["data"]["event"] == "failed";
    let last = events.through(has_failed).await.pop().unwrap();
    assert_eq!(last.data["params"]["data"]["error"], failure["message"]);

    // Only the kind says whether the answer is worth sending to another server.
    let answer =
        json!({ "assistant_id": "letter", "command": { "resume": { "0123456789abcdef": 1 } } });
    let path = format!("{thread}/runs");
    for (served, kind) in [(&old, "GraphChanged"), (&new, "UnknownQuestion")] {
        let reply = served.client.send("POST", &path, answer.clone()).await;
        assert_eq!((reply.status, text(&reply.body["error"])), (409, kind));
    }
}

fn confirm(_: &Letter, ctx: &Ctx<String>) -> Result<(), NodeError> {
    ctx.interrupt_timeout(AskYesNo::new(ctx.context()), Duration::from_hours(1))?;
    Ok(())
}

graph! {
    Confirming<Letter, String> {
        nodes { confirm }
        START -> confirm -> END;
    }
}

#[tokio::test]
async fn a_context_may_take_nothing_from_clients_and_an_interrupt_has_its_deadline() {
    let clock = TestClock::at(UNIX_EPOCH + Duration::from_secs(4_102_444_800));
    let served = Served::with(|server| {
        server.graph_with("letter", Confirming::new(), |app| {
            app.with_clock(&clock)
                .json_with(async |(), _| Ok("Send?".to_owned()))
        })
    })
    .await;
    let request = with(
        run("letter", json!({})),
        json!({ "context": { "theme": "dark" } }),
    );
    let asked = served
        .client
        .wait(&served.client.thread().await, request)
        .await;
    assert_eq!(asked["__interrupt__"][0]["value"]["text"], "Send?");
    assert_eq!(
        asked["__interrupt__"][0]["deadline"],
        "2100-01-01T01:00:00.000000+00:00"
    );
}
