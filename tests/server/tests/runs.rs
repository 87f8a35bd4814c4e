//! Runs in the background: their statuses, cancelling, and the four strategies.

use serde_json::{Value, json};

use stategraph::{Memory, prelude::*};
use stategraph_server::Server;

use crate::rig::{Served, each, run, say, text, until, with};

fn quick(strategy: &str) -> Value {
    with(
        run("worker", json!({ "job": "b", "steps": 0 })),
        json!({ "multitask_strategy": strategy }),
    )
}

#[tokio::test]
async fn reject_makes_no_run_and_enqueue_waits() {
    let served = Served::new().await;
    let client = &served.client;
    let thread = client.thread().await;
    let first = client.start_stuck(&thread).await;
    client
        .refused(409, "POST", &format!("{thread}/runs"), quick("reject"))
        .await;
    let second = client.start(&thread, quick("enqueue")).await;
    let runs = client.get(&format!("{thread}/runs")).await;
    assert_eq!(each(&runs, "/status"), json!(["pending", "running"]));
    assert_eq!(client.status(&thread).await, "busy");

    let asked = client
        .send("POST", &format!("{first}/cancel"), Value::Null)
        .await;
    assert_eq!(asked.status, 202);
    assert_eq!(
        client.join(&second).await["log"],
        json!(["begin stuck", "begin b", "end b"])
    );
    client
        .refused(404, "POST", &format!("{first}/cancel"), Value::Null)
        .await;
}

#[tokio::test]
async fn interrupt_keeps_the_earlier_runs_steps_and_rollback_does_not() {
    let served = Served::new().await;
    let client = &served.client;
    let thread = client.thread().await;
    let first = client.start_stuck(&thread).await;
    let kept = json!(["begin stuck", "begin b", "end b"]);
    assert_eq!(client.wait(&thread, quick("interrupt")).await["log"], kept);
    assert_eq!(client.status(&first).await, "interrupted");

    let thread = client.thread().await;
    let first = client.start_stuck(&thread).await;
    assert_eq!(
        client.wait(&thread, quick("rollback")).await["log"],
        json!(["begin b", "end b"])
    );
    assert!(client.is_gone(&first).await);
}

#[tokio::test]
async fn a_pending_run_is_cancelled_before_it_starts_and_a_deleted_one_stays_gone() {
    let served = Served::new().await;
    let client = &served.client;
    let thread = client.thread().await;
    let later = client
        .start(
            &thread,
            with(quick("enqueue"), json!({ "after_seconds": 3_600 })),
        )
        .await;
    client
        .post("/runs/cancel", json!({ "status": "pending" }))
        .await;
    until(async || client.status(&later).await == "interrupted").await;
    assert_eq!(client.history(&thread).await, json!([]));

    let done = client.start(&thread, quick("enqueue")).await;
    client.join(&done).await;
    client.ok("DELETE", &done, Value::Null).await;
    client.wait(&thread, quick("enqueue")).await;
    assert!(client.is_gone(&done).await);
    assert_eq!(
        each(&client.get(&format!("{thread}/runs")).await, "/status"),
        json!(["success", "interrupted"])
    );
}

#[tokio::test]
async fn a_nodes_error_is_told_only_on_request() {
    for shows_errors in [false, true] {
        let served = Served::with(|server| {
            if shows_errors {
                server.show_errors()
            } else {
                server
            }
        })
        .await;
        let client = &served.client;
        let thread = client.thread().await;
        let body = with(
            run("worker", json!({ "job": "a", "fail": true })),
            json!({ "stream_mode": ["debug"] }),
        );
        let stream = client
            .stream("POST", &format!("{thread}/runs/stream"), body)
            .await;
        let failed = stream.run();
        let frames = stream.rest().await;
        assert_eq!(frames.last().unwrap().event, "error");
        let filter = json!({ "channels": ["lifecycle"] });
        let mut events = client
            .stream("POST", &format!("{thread}/stream/events"), filter)
            .await;
        let outcome = client.wait(&thread, run("worker", Value::Null)).await;
        let events = events
            .through(|frame| frame.data["params"]["data"]["event"] == "failed")
            .await;
        assert_eq!(
            (client.status(&failed).await, client.status(&thread).await),
            (json!("error"), json!("error"))
        );
        for told in [
            format!("{frames:?}"),
            format!("{events:?}"),
            outcome.to_string(),
            client.state(&thread).await.to_string(),
            client.history(&thread).await.to_string(),
        ] {
            assert_eq!(told.contains("job a failed"), shows_errors, "{told}");
        }
    }
}

#[tokio::test]
async fn a_clients_own_mistake_is_told_without_asking() {
    let served = Served::new().await;
    let body = with(
        run("counter", json!({ "target": 9 })),
        json!({ "config": { "recursion_limit": 3 } }),
    );
    let error = served.client.wait("", body).await["__error__"].take();
    assert_eq!(error["error"], "GraphRecursionError");
    assert!(error["message"].to_string().contains("recursion_limit"));
    let error = served.client.wait("", run("counter", Value::Null)).await["__error__"].take();
    assert_eq!(error["error"], "EmptyInputError");
}

#[tokio::test]
async fn a_client_that_leaves_cancels_its_run_only_if_it_said_so() {
    let served = Served::new().await;
    let client = &served.client;
    for (on_disconnect, delay_ms, status) in [
        ("cancel", 1_000_000, "interrupted"),
        ("continue", 200, "success"),
    ] {
        let body = run("worker", json!({ "steps": 1, "delay_ms": delay_ms }));
        let body = with(
            body,
            json!({ "on_disconnect": on_disconnect, "stream_mode": "custom" }),
        );
        let mut stream = client.stream("POST", "/runs/stream", body).await;
        stream.through(|frame| frame.event == "custom").await;
        let left = stream.run();
        drop(stream);
        until(async || client.status(&left).await == status).await;
    }
}

#[tokio::test]
async fn a_run_that_is_refused_leaves_the_threads_assistant() {
    let served = Served::new().await;
    let client = &served.client;
    let thread = client.thread().await;
    client.start_stuck(&thread).await;
    let before = client.get(&thread).await["metadata"].clone();

    let other = client
        .post("/assistants", json!({ "graph_id": "worker" }))
        .await;
    let request = with(
        quick("reject"),
        json!({ "assistant_id": other["assistant_id"] }),
    );
    client
        .refused(409, "POST", &format!("{thread}/runs"), request)
        .await;
    assert_eq!(client.get(&thread).await["metadata"], before);
}

#[tokio::test]
async fn a_run_without_a_thread_is_cancelled_in_bulk() {
    let served = Served::new().await;
    let client = &served.client;
    let delayed = with(quick("enqueue"), json!({ "after_seconds": 3_600 }));
    let made = client.post("/runs", delayed).await;
    let ids = json!({ "thread_id": made["thread_id"], "run_ids": [made["run_id"]] });
    client.post("/runs/cancel", ids).await;

    let run = format!(
        "/threads/{}/runs/{}",
        text(&made["thread_id"]),
        text(&made["run_id"])
    );
    until(async || client.status(&run).await == "interrupted").await;
}

fn listen(_: &MessagesState) {}

graph! {
    Listener<MessagesState> {
        nodes { listen }
        START -> listen -> END;
    }
}

#[tokio::test]
async fn a_run_of_another_program_is_found_by_its_call_id() {
    let database = Memory::new();
    let served = Served::on(Server::new(database.clone()).graph("ear", Listener::new())).await;
    let client = &served.client;
    let thread = client.thread().await;
    client.wait(&thread, run("ear", say("a"))).await;

    let app = Listener::new().with_checkpointer(database).with_name("ear");
    let call = app
        .thread(thread.trim_start_matches("/threads/"))
        .invoke(Message::user("b"));
    call.call_id("día 1/2").enqueue().await.unwrap();
    let run = format!("{thread}/runs/d%C3%ADa%201%2F2");
    assert_eq!(
        each(&client.join(&run).await["messages"], "/content"),
        json!(["a", "b"])
    );
    assert_eq!(client.get(&run).await["run_id"], "día 1/2");
    client
        .refused(422, "GET", &format!("{thread}/runs/other"), Value::Null)
        .await;
}
