//! A server's work in the background: carrying out runs, and attending to crons and chores.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use serde_json::{Value, json};
use stategraph::{RunInfo, Worker, documents::Document};
use tokio::{sync::Semaphore, time::sleep};

use crate::{
    base::{
        refusal::ApiResult,
        shared::Shared,
        user::{Owner, User},
    },
    resources::{
        chore::{AFTER_RUNS, AfterRun},
        cron::Cron,
        expiry::{EXPIRIES, Expiry},
    },
    wire::{read, run::RunOptions},
};

const INTERVAL: Duration = Duration::from_secs(1);
/// How long a server has for a document that it has taken. That is longer than a webhook may take.
const LEASE: Duration = Duration::from_secs(30);
const CONCURRENT_CHORES: usize = 64;

/// A worker for all the server's graphs.
pub(crate) fn worker(shared: &Arc<Shared>) -> Option<Worker> {
    let limits = &shared.settings.limits;
    let workers = shared.apps.values().map(|app| {
        let store = shared.store.clone();
        app.worker_with_store(move |run| Owner(User::of(&run.metadata())).store(&store))
    });
    let worker = workers
        .reduce(Worker::and)
        .filter(|_| limits.concurrent_runs > 0)?;
    let worker = worker
        .max_concurrent_threads(limits.concurrent_runs)
        .shutdown_grace(limits.shutdown_grace);
    let shared = shared.clone();
    Some(worker.after_run(move |run| after_run(&shared, run)))
}

fn after_run(shared: &Arc<Shared>, run: &RunInfo) {
    shared.metrics.count_ended(run);
    if RunOptions::of(&run.metadata()).has_webhook {
        shared
            .tasks
            .spawn(deliver_now(shared.clone(), run.id().to_owned()));
    }
}

/// Spares a webhook the wait for its chore's next look.
async fn deliver_now(shared: Arc<Shared>, run: String) -> ApiResult<()> {
    if let Some(mut chore) = shared.documents.get::<Value>(AFTER_RUNS, &run).await?
        && chore.value["attempts"] == 0
        && claim(&shared, &mut chore).await
    {
        attend(&shared, chore).await;
    }
    Ok(())
}

/// Counts the unfinished runs of all servers, until this is dropped.
pub(crate) async fn count_queued_runs(shared: &Shared) {
    loop {
        let limit = shared.settings.limits.queued_runs;
        if let Ok(count) = shared.directory.count_queued_runs(limit).await {
            shared.metrics.queued_runs.set(count as i64);
        }
        sleep(INTERVAL).await;
    }
}

/// Takes the crons and chores that are due, until this is dropped.
pub(crate) async fn attend_to_what_is_due(shared: &Arc<Shared>) {
    let slots = Arc::new(Semaphore::new(CONCURRENT_CHORES));
    loop {
        let mut has_claimed = false;
        // The worker warns of a database that is down.
        for document in shared.documents.due().await.unwrap_or_default() {
            let slot = slots.clone().acquire_owned().await;
            let mut document = match document {
                Ok(document) => document,
                Err(error) => {
                    tracing::error!(target: "stategraph_server", "{error}");
                    continue;
                }
            };
            if claim(shared, &mut document).await {
                has_claimed = true;
                let owned = shared.clone();
                shared.tasks.spawn(async move {
                    attend(&owned, document).await;
                    drop(slot);
                });
            }
        }
        if !has_claimed {
            sleep(INTERVAL).await;
        }
    }
}

/// Puts the document off, so that other servers get it only if this one dies or fails at it.
async fn claim(shared: &Shared, document: &mut Document<Value>) -> bool {
    document.due_at = Some(SystemTime::now() + LEASE);
    shared.documents.put(document).await.unwrap_or(false)
}

async fn attend(shared: &Shared, mut document: Document<Value>) {
    if let Err(refusal) = attend_and_store(shared, &mut document).await {
        let (folder, key) = (document.folder(), document.key());
        tracing::warn!(
            target: "stategraph_server",
            folder,
            key,
            "this will be tried again: {refusal}"
        );
    }
}

async fn attend_and_store(shared: &Shared, document: &mut Document<Value>) -> ApiResult<()> {
    let value = document.value.take();
    let is_cron = ![AFTER_RUNS, EXPIRIES].contains(&document.folder());
    match document.folder() {
        AFTER_RUNS => {
            let mut chore: AfterRun = read(value)?;
            document.due_at = chore.attend(shared).await?;
            document.value = json!(chore);
        }
        EXPIRIES => {
            let expiry: Expiry = read(value)?;
            document.due_at = expiry.attend(shared, document.key()).await?;
            document.value = json!(expiry);
        }
        _ => {
            let mut cron: Cron = read(value)?;
            cron.attend(shared).await?;
            document.due_at = cron.due_at();
            document.value = json!(cron);
        }
    }
    // If it has changed meanwhile, whoever did that has said when it is due.
    if document.due_at.is_some() || is_cron {
        shared.documents.put(document).await?;
    } else {
        shared.documents.delete(document).await?;
    }
    Ok(())
}
