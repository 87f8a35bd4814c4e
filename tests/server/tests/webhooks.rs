//! Webhooks, to receivers that the tests start on loopback.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use stategraph_server::axum::{
    self, Json, Router,
    http::{StatusCode, Uri},
};
use tokio::net::TcpListener;

use crate::rig::{Served, run, until, with};

/// Answers its first request with a redirect, and records the path and the body of each.
async fn receiver() -> (String, Arc<Mutex<Vec<(String, Value)>>>) {
    let received = Arc::<Mutex<Vec<_>>>::default();
    let log = received.clone();
    let record = async move |uri: Uri, Json(body): Json<Value>| {
        let mut log = log.lock().unwrap();
        log.push((uri.path().to_owned(), body));
        let status = if log.len() == 1 {
            StatusCode::TEMPORARY_REDIRECT
        } else {
            StatusCode::OK
        };
        (status, [("location", "/elsewhere")])
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().fallback(record)).into_future());
    (origin, received)
}

#[tokio::test]
async fn a_webhook_follows_no_redirect_and_is_tried_again() {
    let (origin, received) = receiver().await;
    let served = Served::with(|server| server.allow_webhooks_to(&origin)).await;
    let body = with(
        run("worker", json!({ "job": "a", "fail": true })),
        json!({ "webhook": origin + "/hook" }),
    );
    let failed = served.client.start("", body).await;
    until(async || received.lock().unwrap().len() == 2).await;
    for (path, body) in received.lock().unwrap().iter() {
        assert_eq!(path, "/hook");
        assert!(failed.ends_with(body["run_id"].as_str().unwrap()));
        assert_eq!(
            (&body["status"], &body["values"]["log"]),
            (&json!("error"), &json!(["begin a"]))
        );
        assert!(!body["error"].to_string().contains("job a failed"));
    }
}

#[tokio::test]
async fn only_listed_origins_are_taken() {
    let ((listed, _), (other, received)) = (receiver().await, receiver().await);
    let served = Served::with(|server| server.allow_webhooks_to(&listed)).await;
    let with_login = other.replace("http://", &format!("{listed}@"));
    for url in [
        &other,
        &with_login,
        &listed.replace("http", "https"),
        "/hook",
    ] {
        let body = with(run("counter", json!({})), json!({ "webhook": url }));
        served.client.refused(422, "POST", "/runs/wait", body).await;
    }
    let body = with(run("counter", json!({})), json!({ "webhook": other }));
    Served::new()
        .await
        .client
        .refused(422, "POST", "/runs/wait", body)
        .await;
    assert!(received.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_run_that_is_rolled_back_has_its_webhook_too() {
    let (origin, received) = receiver().await;
    let served = Served::with(|server| server.allow_webhooks_to(&origin)).await;
    let body = with(
        run("worker", json!({ "steps": 1, "delay_ms": 1_000_000 })),
        json!({ "webhook": origin }),
    );
    let stuck = served.client.start("", body).await;
    until(async || served.client.status(&stuck).await == "running").await;
    served
        .client
        .post(&format!("{stuck}/cancel?action=rollback"), Value::Null)
        .await;
    until(async || !received.lock().unwrap().is_empty()).await;
    assert_eq!(received.lock().unwrap()[0].1["status"], "interrupted");
}
