//! Threads: searches, history, updates, branches, copies and expiry.

use serde_json::{Value, json};
use stategraph::{Memory, documents::Documents};
use stategraph_server::Server;

use crate::rig::{Served, by_key, each, run, say, text, until, with};

#[tokio::test]
async fn a_search_filters_and_has_the_last_used_first() {
    let served = Served::new().await;
    let client = &served.client;
    let mut ids = Vec::new();
    for tags in [["a", "b"], ["b", "c"], ["c", "d"]] {
        let made = client
            .post(
                "/threads",
                json!({ "metadata": { "about": { "tags": tags } } }),
            )
            .await;
        ids.push(text(&made["thread_id"]).to_owned());
    }
    client
        .wait(&format!("/threads/{}", ids[1]), run("survey", json!({})))
        .await;
    client
        .wait(
            &format!("/threads/{}", ids[0]),
            run("counter", json!({ "target": 2 })),
        )
        .await;
    client
        .wait("", run("counter", json!({ "target": 2 })))
        .await;

    let found = async |filter| each(&client.post("/threads/search", filter).await, "/thread_id");
    assert_eq!(found(json!({})).await, json!(ids));
    assert_eq!(
        found(json!({ "sort_by": "created_at", "limit": 1 })).await,
        json!([ids[2]])
    );
    assert_eq!(
        found(json!({ "metadata": { "about": { "tags": ["c"] } } })).await,
        json!(ids[1..])
    );
    assert_eq!(
        found(json!({ "metadata": { "graph_id": "survey" } })).await,
        json!([ids[1]])
    );
    assert_eq!(
        found(json!({ "status": "interrupted" })).await,
        json!([ids[1]])
    );
    assert_eq!(
        found(json!({ "values": { "count": 2 } })).await,
        json!([ids[0]])
    );
    assert_eq!(
        client
            .post("/threads/count", json!({ "status": "idle" }))
            .await,
        2
    );
}

#[tokio::test]
async fn the_history_has_what_each_task_went_on_to_write_on_every_page() {
    let served = Served::new().await;
    let client = &served.client;
    let thread = client.thread().await;
    client
        .wait(&thread, run("counter", json!({ "target": 1 })))
        .await;
    let history = client.history(&thread).await;
    assert_eq!(
        each(&history, "/next"),
        json!([[], ["finish"], ["tick"], ["__start__"]])
    );
    let results =
        json!([null, { "log": ["done"] }, { "count": 1, "log": ["tick 1"] }, { "target": 1 }]);
    assert_eq!(each(&history, "/tasks/0/result"), results);

    let page = json!({ "before": history[1]["checkpoint"], "limit": 1 });
    assert_eq!(
        client.post(&format!("{thread}/history"), page).await,
        json!([history[2]])
    );
}

#[tokio::test]
async fn editing_and_regenerating_make_branches() {
    let served = Served::new().await;
    let client = &served.client;
    let thread = client.thread().await;
    client.wait(&thread, run("chat", say("one"))).await;
    let first = client.wait(&thread, run("chat", say("two"))).await;
    let history = client.history(&thread).await;
    let at = |place: usize, input| {
        with(
            run("chat", input),
            json!({ "checkpoint": history[place]["checkpoint"] }),
        )
    };

    let again = client.wait(&thread, at(1, Value::Null)).await;
    assert_eq!(
        each(&again["messages"], "/content"),
        each(&first["messages"], "/content")
    );
    assert_ne!(again["messages"][3]["id"], first["messages"][3]["id"]);
    let edited = client.wait(&thread, at(2, say("three"))).await;
    assert_eq!(
        each(&edited["messages"], "/content"),
        json!(["one", "Reply 1: one", "three", "Reply 2: three"])
    );

    let old = format!(
        "{thread}/state/{}",
        text(&history[0]["checkpoint"]["checkpoint_id"])
    );
    assert_eq!(client.get(&old).await["values"], first);
}

#[tokio::test]
async fn an_update_goes_through_the_reducers_and_not_past_a_run() {
    let served = Served::new().await;
    let client = &served.client;
    let thread = client.thread().await;
    let path = format!("{thread}/state");
    client
        .refused(400, "POST", &path, json!({ "values": {} }))
        .await;
    let stuck = client.start_stuck(&thread).await;
    client
        .refused(409, "POST", &path, json!({ "values": {} }))
        .await;
    client
        .post(&format!("{stuck}/cancel?wait=1"), Value::Null)
        .await;

    client
        .refused(400, "POST", &path, json!({ "as_node": "nope" }))
        .await;
    client
        .post(
            &path,
            json!({ "values": { "log": ["edit"] }, "as_node": "work" }),
        )
        .await;
    assert_eq!(
        client.state(&thread).await["values"]["log"],
        json!(["begin stuck", "edit"])
    );
    assert_eq!(client.status(&thread).await, "idle");
    client
        .post(
            &path,
            json!({ "values": { "log": { "__overwrite__": ["only"] } } }),
        )
        .await;
    assert_eq!(
        client.state(&thread).await["values"]["log"],
        json!(["only"])
    );
}

#[tokio::test]
async fn a_copy_keeps_its_question_when_the_original_is_deleted() {
    let served = Served::new().await;
    let client = &served.client;
    let thread = client.thread().await;
    client
        .wait(&thread, run("nested", json!({ "text": "a", "ask": true })))
        .await;
    let copy = client.post(&format!("{thread}/copy"), Value::Null).await;
    let copy = format!("/threads/{}", text(&copy["thread_id"]));
    client.ok("DELETE", &thread, Value::Null).await;
    assert!(client.is_gone(&thread).await);
    let answer = json!({ "assistant_id": "nested", "command": { "resume": { "note": "fine" } } });
    assert_eq!(client.wait(&copy, answer).await["note"], "fine");
}

#[tokio::test]
async fn deleting_a_busy_thread_ends_its_waiters_and_leaves_nothing() {
    let served = Served::new().await;
    let client = &served.client;
    let thread = client.thread().await;
    client.start_stuck(&thread).await;
    let waiting = client
        .stream(
            "POST",
            &format!("{thread}/runs/stream"),
            run("worker", json!({})),
        )
        .await;
    client.ok("DELETE", &thread, Value::Null).await;
    assert_eq!(waiting.rest().await.len(), 1);
    client
        .post(
            "/threads",
            json!({ "thread_id": thread["/threads/".len()..] }),
        )
        .await;
    assert_eq!(client.get(&format!("{thread}/runs")).await, json!([]));
    assert_eq!(client.history(&thread).await, json!([]));
}

#[tokio::test]
async fn a_thread_belongs_to_its_first_graph() {
    let served = Served::new().await;
    let thread = served.client.thread().await;
    served.client.wait(&thread, run("chat", say("a"))).await;
    let detail = served
        .client
        .refused(
            409,
            "POST",
            &format!("{thread}/runs"),
            run("agent", say("a")),
        )
        .await;
    assert!(detail.contains("\"chat\""), "{detail}");
}

#[tokio::test]
async fn a_thread_can_start_with_supersteps_and_expire() {
    let served = Served::new().await;
    let client = &served.client;
    let steps = json!([{ "updates": [{ "values": say("a"), "as_node": "model" }] }]);
    let made = client
        .post(
            "/threads",
            json!({ "metadata": { "graph_id": "chat" }, "supersteps": steps }),
        )
        .await;
    assert_eq!(each(&made["values"]["messages"], "/content"), json!(["a"]));
    let thread = format!("/threads/{}", text(&made["thread_id"]));
    client
        .ok("PATCH", &thread, json!({ "ttl": { "ttl": 0.005 } }))
        .await;
    until(async || client.is_gone(&thread).await).await;
}

#[tokio::test]
async fn a_thread_that_expires_takes_its_crons_and_its_expiry_along() {
    let database = Memory::new();
    let documents = Documents::new(database.clone(), "stategraph-server");
    let served = Served::on(by_key(Server::new(database))).await;
    let client = &served.client.as_user("ada");
    let thread = client.thread().await;
    let cron = with(run("chat", say("a")), json!({ "schedule": "0 0 1 1 *" }));
    client.post(&format!("{thread}/runs/crons"), cron).await;
    client
        .ok("PATCH", &thread, json!({ "ttl": { "ttl": 0.005 } }))
        .await;

    until(async || client.is_gone(&thread).await).await;
    assert_eq!(
        client.post("/runs/crons/search", json!({})).await,
        json!([])
    );
    until(async || {
        documents
            .list::<Value>("expiries")
            .await
            .unwrap()
            .is_empty()
    })
    .await;
}
