//! Each limit is a quick refusal, and lifts when there is room again.

use serde_json::{Value, json};

use crate::rig::{Served, by_key, run, say, until, with};

#[tokio::test]
async fn bodies_nesting_and_pages_have_limits() {
    let served = Served::with(|server| server.limits(|limits| limits.body_bytes = 200_000)).await;
    let client = &served.client;
    client
        .wait(
            "",
            run(
                "notes",
                json!({ "owner": "a", "text": "a".repeat(190_000) }),
            ),
        )
        .await;
    client
        .refused(413, "POST", "/runs", run("chat", say(&"a".repeat(200_000))))
        .await;
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!({ "a": inner }));
    client
        .post("/threads", json!({ "metadata": nested(50) }))
        .await;
    client
        .refused(422, "POST", "/threads", json!({ "metadata": nested(200) }))
        .await;
    client
        .refused(422, "POST", "/threads/search", json!({ "limit": 1_001 }))
        .await;
    let large = with(
        run("chat", say("a")),
        json!({ "context": { "a": "a".repeat(70_000) } }),
    );
    client.refused(422, "POST", "/runs", large).await;
}

#[tokio::test]
async fn one_stream_too_many_is_refused_and_makes_no_run() {
    let served = Served::with(|server| {
        by_key(server).limits(|limits| (limits.open_streams, limits.open_streams_per_user) = (3, 2))
    });
    let served = served.await;
    let (ada, bob) = (served.client.as_user("ada"), served.client.as_user("bob"));
    let (hers, his) = (ada.thread().await, bob.thread().await);
    let mut open = Vec::new();
    for (client, thread) in [(&ada, &hers), (&ada, &hers)] {
        open.push(
            client
                .stream("GET", &format!("{thread}/stream"), Value::Null)
                .await,
        );
    }
    ada.refused(
        429,
        "POST",
        &format!("{hers}/runs/stream"),
        run("chat", say("a")),
    )
    .await;
    assert_eq!(ada.get(&format!("{hers}/runs")).await, json!([]));
    let _third = bob
        .stream("GET", &format!("{his}/stream"), Value::Null)
        .await;
    let refusal = bob.send("POST", "/runs/wait", run("chat", say("a"))).await;
    assert_eq!(
        (refusal.status, refusal.headers.contains_key("retry-after")),
        (429, true)
    );

    drop(open);
    until(async || {
        bob.send("POST", "/runs/wait", run("chat", say("a")))
            .await
            .status
            == 200
    })
    .await;
}

#[tokio::test]
async fn one_run_too_many_is_refused() {
    let served = Served::with(|server| server.limits(|limits| limits.queued_runs = 2)).await;
    let client = &served.client;
    let later = || with(run("counter", json!({})), json!({ "after_seconds": 3_600 }));
    until(async || client.send("POST", "/runs", later()).await.status == 429).await;
    client
        .post("/runs/cancel", json!({ "status": "all" }))
        .await;
    until(async || client.send("POST", "/runs", later()).await.status == 200).await;
}
