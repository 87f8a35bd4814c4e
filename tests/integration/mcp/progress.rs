//! Timeouts of calls that report progress, on a clock that only the test moves.

use std::{sync::mpsc, time::Duration};

use serde_json::json;
use stategraph::{
    Error,
    mcp::{Mcp, McpBuilder, Stdio},
};
use tokio::{task, time};

use super::{SERVER, assert_fails, text_of};

/// Runs the job `ours` for `steps` times 40 seconds, with a report on `reporting` before each.
async fn run(options: McpBuilder<Stdio>, reporting: &str, steps: u32) -> Result<String, Error> {
    let server = options.connect().await.unwrap();
    // While a blocking task runs, a paused clock does not jump ahead by itself.
    let (_hold, held) = mpsc::channel::<()>();
    task::spawn_blocking(move || held.recv());
    time::pause();

    let other = server.clone();
    task::spawn(async move { other.call("job.run", json!({"name": "other"})).await });
    let steer = async {
        for _ in 0..steps {
            text_of(&server, "job.report", json!({"name": reporting})).await;
            time::advance(Duration::from_secs(40)).await;
        }
        text_of(&server, "job.finish", json!({"name": "ours"})).await;
        std::future::pending().await
    };
    tokio::select! {
        biased;
        answer = server.call("job.run", json!({"name": "ours"})) => Ok(answer?.to_text().into_owned()),
        never = steer => never,
    }
}

#[tokio::test]
async fn progress_keeps_a_call_going_past_its_timeout() {
    assert_eq!(
        run(Mcp::stdio(SERVER), "ours", 14).await.unwrap(),
        "finished"
    );
}

#[tokio::test]
async fn the_progress_of_another_call_does_not() {
    assert_fails(
        run(Mcp::stdio(SERVER), "other", 3).await,
        "within 60s, the `timeout`",
    );
}

#[tokio::test]
async fn progress_ends_at_ten_times_the_timeout() {
    assert_fails(
        run(Mcp::stdio(SERVER), "ours", 17).await,
        "within 600s, the `total_timeout`",
    );
}

#[tokio::test]
async fn the_total_can_be_set() {
    let options = Mcp::stdio(SERVER).total_timeout(Duration::from_secs(100));
    assert_fails(
        run(options, "ours", 4).await,
        "within 100s, the `total_timeout`",
    );
}

#[tokio::test]
async fn the_default_total_never_cuts_a_long_timeout_short() {
    let options = Mcp::stdio(SERVER).timeout(Duration::MAX);
    assert_eq!(run(options, "other", 20).await.unwrap(), "finished");
}
