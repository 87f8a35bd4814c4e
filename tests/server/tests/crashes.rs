//! The server as a process, killed while runs are pending and running.

use std::{net::TcpListener, process::Stdio};

use fastrand::Rng;
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use crate::rig::{Client, Frame, each, postgres_url, run, sqlite_file, until, with};

const THREADS: usize = 4;
const KILLS: usize = 4;
const RUNS_BETWEEN_KILLS: usize = 6;
const STEPS: u64 = 300;

async fn start(url: &str) -> (Child, Client) {
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let child = Command::new(env!("CARGO_BIN_EXE_serve-fixtures"))
        .args([&port.to_string(), url])
        .env("LEASE_MS", "500")
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let client = Client::new(format!("http://127.0.0.1:{port}"));
    until(async || client.request("GET", "/ready").send().await.is_ok()).await;
    (child, client)
}

async fn accepted_runs_finish_once_and_in_order(url: &str) {
    let mut rng = Rng::with_seed(18);
    let (mut server, mut client) = start(url).await;
    let mut threads = Vec::new();
    for _ in 0..THREADS {
        threads.push(client.thread().await);
    }
    let mut expected = Vec::new();
    let mut kills_with_pending_runs = 0;

    for _ in 0..KILLS {
        for _ in 0..RUNS_BETWEEN_KILLS {
            let job = expected.len().to_string();
            for thread in &threads {
                client
                    .start(
                        thread,
                        run("worker", json!({ "job": job, "steps": 2, "delay_ms": 60 })),
                    )
                    .await;
            }
            expected.extend([format!("begin {job}"), format!("end {job}")]);
        }
        let counting = with(
            run("counter", json!({ "target": STEPS })),
            json!({ "stream_mode": "updates" }),
        );
        let mut stream = client.stream("POST", "/runs/stream", counting).await;
        let last_seen = rng.u64(1..10);
        let mut frames = stream
            .through(|frame| frame.data["tick"]["count"] == last_seen)
            .await;
        let pending = client
            .get(&format!("{}/runs?status=pending", threads[THREADS - 1]))
            .await;
        kills_with_pending_runs += usize::from(pending != json!([]));
        server.kill().await.unwrap();

        (server, client) = start(url).await;
        let back = client.with_header("last-event-id", &frames.last().unwrap().id);
        frames.extend(
            back.stream("GET", &format!("{}/stream", stream.run()), Value::Null)
                .await
                .rest()
                .await,
        );
        let counts = each(&Frame::data_of(&frames, "updates"), "/tick/count");
        assert_eq!(
            counts,
            Value::from_iter((1..=STEPS).map(Some).chain([None]))
        );
    }

    assert!(kills_with_pending_runs > 0);
    for thread in &threads {
        until(async || client.status(thread).await != "busy").await;
        assert_eq!(client.state(thread).await["values"]["log"], json!(expected));
        let runs = client.get(&format!("{thread}/runs?limit=100")).await;
        assert_eq!(
            each(&runs, "/status"),
            json!(vec!["success"; KILLS * RUNS_BETWEEN_KILLS])
        );
    }
}

#[tokio::test]
async fn on_sqlite() {
    let (path, _folder) = sqlite_file();
    accepted_runs_finish_once_and_in_order(&path).await;
}

#[tokio::test]
#[ignore = "needs a server"]
async fn on_postgres() {
    accepted_runs_finish_once_and_in_order(&postgres_url()).await;
}
