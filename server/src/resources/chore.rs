//! What is to be done after a run, by whichever server gets to it: a webhook, or the removal of a
//! thread that served only that run. Such a chore is a document that is due until it is done.

use std::time::{Duration, SystemTime};

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stategraph::{RunInfo, documents::Document};

use super::run::{self, Run};
use crate::{
    base::{
        refusal::{ApiResult, Refusal},
        shared::Shared,
    },
    wire::{self, time},
};

pub(crate) const AFTER_RUNS: &str = "after runs";

/// How often a chore looks at its run. The server that ends the run makes a webhook due at once.
pub(super) const LOOK_AGAIN: Duration = Duration::from_secs(15);
/// How long a throwaway thread outlives its run, for clients that are still to read it.
const LINGER: Duration = Duration::from_secs(120);
/// The pauses between the attempts at a webhook.
const RETRIES: [u64; 5] = [1, 5, 30, 120, 600];

/// This is a stored format.
#[derive(Serialize, Deserialize)]
pub(crate) struct AfterRun {
    /// The thread's stored id.
    key: String,
    run: String,
    /// `None` once it is delivered or given up.
    webhook: Option<String>,
    attempts: usize,
    deletes_thread: bool,
}

pub(crate) fn check_webhook(shared: &Shared, url: &str) -> ApiResult<Url> {
    let targets = &shared.settings.webhook_targets;
    let url = Url::parse(url)
        .ok()
        .filter(|url| targets.iter().any(|target| target.admits(url)));
    url.ok_or_else(|| {
        Refusal::invalid(
            "webhook: the server sends none to that address; it takes `allow_webhooks_to`",
        )
    })
}

pub(crate) async fn after_run(
    shared: &Shared,
    run: &Run,
    webhook: Option<String>,
    deletes_thread: bool,
) -> ApiResult<()> {
    let first_look = if webhook.is_some() {
        LOOK_AGAIN
    } else {
        LINGER
    };
    let chore = AfterRun {
        key: run.key.clone(),
        run: run.id.clone(),
        webhook,
        attempts: 0,
        deletes_thread,
    };
    let mut document = Document::new(AFTER_RUNS, &run.id, chore);
    document.due_at = Some(SystemTime::now() + first_look);
    // It exists already if the run is stored a second time.
    shared.documents.put(&mut document).await?;
    Ok(())
}

impl AfterRun {
    /// Does what can be done now, and says when to look again.
    pub(crate) async fn attend(&mut self, shared: &Shared) -> ApiResult<Option<SystemTime>> {
        let now = SystemTime::now();
        if let Some(run) = run::stored(shared, &self.key, &self.run).await? {
            let Some(ended_at) = run.ended_at() else {
                return Ok(Some(run.due_at().unwrap_or(now).max(now) + LOOK_AGAIN));
            };
            if let Some(pause) = self.deliver(shared, &run).await? {
                return Ok(Some(now + pause));
            }
            if self.deletes_thread && now < ended_at + LINGER {
                return Ok(Some(ended_at + LINGER));
            }
        }
        if self.deletes_thread {
            shared.directory.delete(&self.key).await?;
        }
        Ok(None)
    }

    /// Returns the pause before the next attempt, if there is to be one.
    async fn deliver(&mut self, shared: &Shared, run: &RunInfo) -> ApiResult<Option<Duration>> {
        let Some(url) = &self.webhook else {
            return Ok(None);
        };
        // The allowed targets may have changed since the run was accepted.
        let sent = match check_webhook(shared, url) {
            Ok(url) => post(shared, url, &self.body(shared, run).await?).await,
            Err(refusal) => Err(refusal.detail),
        };
        let pause = RETRIES.get(self.attempts).filter(|_| sent.is_err());
        self.attempts += 1;
        let outcome = match (&sent, pause) {
            (Ok(()), _) => "delivered",
            (_, Some(_)) => "retried",
            (_, None) => "given_up",
        };
        shared.metrics.count_webhook(outcome);
        if let Err(cause) = sent {
            tracing::warn!(
                target: "stategraph_server",
                run = self.run,
                outcome,
                "a webhook failed: {cause}"
            );
        }
        if pause.is_none() {
            self.webhook = None;
        }
        Ok(pause.copied().map(Duration::from_secs))
    }

    async fn body(&self, shared: &Shared, info: &RunInfo) -> ApiResult<Value> {
        let run = Run::of(shared, info)?;
        let mut body = wire::run::json(info);
        body["values"] = match wire::run::failure(info, shared.settings.shows_errors) {
            Some(failure) => {
                body["error"] = failure;
                run.thread_values().await?
            }
            None => run.outcome(shared).await?,
        };
        body["webhook_sent_at"] = json!(time(SystemTime::now()));
        Ok(body)
    }
}

async fn post(shared: &Shared, url: Url, body: &Value) -> Result<(), String> {
    match shared.http.post(url).json(body).send().await {
        Ok(response) if response.status().is_success() => Ok(()),
        Ok(response) => Err(format!("it answered {}", response.status())),
        // The URL may hold a secret.
        Err(cause) => Err(cause.without_url().to_string()),
    }
}
