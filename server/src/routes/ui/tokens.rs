//! What a run says before its step is stored: the pieces of replies, and what its nodes emit.

use std::{collections::HashSet, future::pending};

use serde_json::json;
use stategraph::{
    ErrorKind,
    json::{Event, JsonApp},
    message::Delta,
    stream::{StreamMode, TaskPhase},
};
use tokio::sync::{mpsc, watch};

use crate::base::refusal::{ApiResult, Refusal};

/// Follows whichever run `active` names, until a read fails.
pub(super) async fn send_all(
    app: &JsonApp,
    thread: &str,
    mut active: watch::Receiver<Option<String>>,
    sender: &mpsc::Sender<ApiResult<String>>,
) -> Refusal {
    loop {
        let run = active.borrow_and_update().clone();
        let follow = async {
            if let Some(run) = run {
                send_run(app, thread, &run, sender).await?;
            }
            pending::<ApiResult<()>>().await
        };
        tokio::select! {
            Ok(()) = active.changed() => {}
            Err(refusal) = follow => return refusal,
        }
    }
}

async fn send_run(
    app: &JsonApp,
    thread: &str,
    run: &str,
    sender: &mpsc::Sender<ApiResult<String>>,
) -> ApiResult<()> {
    let modes =
        StreamMode::MESSAGES | StreamMode::CUSTOM | StreamMode::TASKS | StreamMode::SUBGRAPHS;
    let mut events = app.follow(thread, run, modes)?;
    let mut streaming_tasks = HashSet::new();
    let send = async |live| {
        _ = sender
            .send(Ok(json!({ "run": run, "live": live }).to_string()))
            .await
    };
    // A page that comes back to a run is sent all of it again.
    send(json!({ "begins": true })).await;
    while let Some(event) = events.next().await {
        match event {
            Ok((_, Event::Message(message))) => {
                // A whole message is not written piece by piece, and comes with its step.
                if matches!(message.chunk().delta(), Delta::Whole(_)) {
                    continue;
                }
                let task = message.origin().task_id();
                streaming_tasks.insert(task);
                send(json!({ "task": task, "chunk": message.chunk() })).await;
            }
            // After a crash the task starts again, and what it had streamed no longer counts.
            Ok((_, Event::Task { origin, phase, .. })) => {
                let task = origin.task_id();
                if streaming_tasks.remove(&task) && !matches!(phase, TaskPhase::Finished) {
                    send(json!({ "task": task, "is_void": true })).await;
                }
            }
            Ok((_, Event::Custom(custom))) => {
                send(json!({ "progress": custom.to_json().ok() })).await;
            }
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::Storage && error.node().is_none() => {
                return Err(error.into());
            }
            // How the run has ended is told with the runs.
            Err(_) => break,
        }
    }
    Ok(())
}
