//! Replicas, shutdowns, metrics, nesting, and a dispatcher of one's own.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::{Value, json};
use stategraph::{
    Memory, async_trait,
    dispatch::{AppWorker, Dispatcher},
};
use stategraph_server::{Server, axum};
use tokio::{net::TcpListener, sync::broadcast};

use crate::rig::{Client, Frame, Served, each, run, sqlite_file, text, until, with};

#[tokio::test]
async fn a_shutdown_hands_a_run_over_and_its_client_comes_back_to_another_server() {
    let (path, _folder) = sqlite_file();
    let first = Served::on(Server::open(&path).await.unwrap()).await;
    let thread = first.client.thread().await;
    let options = json!({ "stream_mode": "updates", "on_disconnect": "cancel" });
    let body = with(run("counter", json!({ "target": 500 })), options);
    let mut stream = first
        .client
        .stream("POST", &format!("{thread}/runs/stream"), body)
        .await;
    let mut frames = stream.through(|frame| frame.event == "updates").await;
    let reading = async {
        while let Ok(frame) = stream.try_next().await {
            frames.push(frame.expect("a clean end would say that the run is over"));
        }
    };
    tokio::join!(first.shut_down(), reading);

    // The lease is longer than this test waits, so only a hand-over lets the run go on.
    let second = Served::on(Server::open(&path).await.unwrap()).await;
    let back = second
        .client
        .with_header("last-event-id", &frames.last().unwrap().id);
    frames.extend(
        back.stream("GET", &format!("{}/stream", stream.run()), Value::Null)
            .await
            .rest()
            .await,
    );
    let counts = each(&Frame::data_of(&frames, "updates"), "/tick/count");
    assert_eq!(counts, Value::from_iter((1..=500).map(Some).chain([None])));
}

#[tokio::test]
async fn a_server_without_a_worker_serves_and_cancels_anothers_runs() {
    let (path, _folder) = sqlite_file();
    let front = Served::on(
        Server::open(&path)
            .await
            .unwrap()
            .limits(|limits| limits.concurrent_runs = 0),
    )
    .await;
    let _back = Served::on(Server::open(&path).await.unwrap()).await;
    let client = &front.client;
    let stuck = client.start_stuck(&client.thread().await).await;
    client
        .post(&format!("{stuck}/cancel?wait=1"), Value::Null)
        .await;
    assert_eq!(client.status(&stuck).await, "interrupted");
    assert_eq!(client.get("/ready").await, json!({ "ok": true }));
}

#[tokio::test]
async fn metrics_count_requests_by_route_and_runs_by_status() {
    let served = Served::new().await;
    let client = &served.client;
    client
        .wait(
            &client.thread().await,
            run("worker", json!({ "fail": true })),
        )
        .await;
    let ended = r#"stategraph_runs_ended_total{graph="worker",status="failed"} 1"#;
    until(async || text(&client.get("/metrics").await).contains(ended)).await;
    let asked = r#"stategraph_requests_total{method="POST",route="/threads/{thread}/runs/wait",status="200"} 1"#;
    assert!(text(&client.get("/metrics").await).contains(asked));
}

#[tokio::test]
async fn the_routes_nest_in_a_service_which_is_told_of_the_shutdown() {
    let server = fixtures::add_graphs(Server::new(Memory::new()), Duration::from_secs(10));
    let service = server.start().await.unwrap();
    let routes = axum::Router::new().nest("/agents", service.router());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = Client::new(format!("http://{}/agents", listener.local_addr().unwrap()));
    tokio::spawn(axum::serve(listener, routes).into_future());

    assert_eq!(
        client
            .wait(&client.thread().await, run("counter", json!({})))
            .await["count"],
        1
    );
    service.shut_down().await.unwrap();
    client.refused(503, "GET", "/ready", Value::Null).await;
}

/// Hands each post to the one server that there is.
struct Direct {
    posts: broadcast::Sender<(String, String)>,
    advanced: Arc<Mutex<Vec<String>>>,
}

#[async_trait]
impl Dispatcher for Direct {
    async fn post(&self, app: &str, thread: &str) -> Result<(), stategraph::Error> {
        _ = self.posts.send((app.into(), thread.into()));
        Ok(())
    }

    async fn serve(&self, worker: AppWorker) -> Result<(), stategraph::Error> {
        let mut posts = self.posts.subscribe();
        loop {
            let (app, thread) = tokio::select! {
                post = posts.recv() => post.unwrap(),
                () = worker.stopping() => return Ok(()),
            };
            if app == worker.app() {
                self.advanced.lock().unwrap().push(app);
                worker.advance(&thread).await?;
            }
        }
    }
}

#[tokio::test]
async fn the_runs_of_every_graph_go_through_the_dispatcher() {
    let advanced = Arc::<Mutex<Vec<_>>>::default();
    let direct = Direct {
        posts: broadcast::Sender::new(16),
        advanced: advanced.clone(),
    };
    let served = Served::with(|server| server.dispatcher(direct)).await;
    for graph in ["counter", "survey"] {
        served
            .client
            .post("/runs/wait", run(graph, json!({})))
            .await;
    }
    let mut advanced = advanced.lock().unwrap().clone();
    advanced.dedup();
    assert_eq!(advanced, ["counter", "survey"]);
}
