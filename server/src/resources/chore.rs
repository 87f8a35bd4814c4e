//! Work that is to be done later, by whichever server gets to it: a webhook, or the removal of a
//! thread. A chore is a document that is due until it is done.

use std::time::{Duration, SystemTime};

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stategraph::{RunInfo, documents::Document};
use uuid::Uuid;

use super::run::{self, Run};
use crate::{
    base::{
        refusal::{Answer, Refusal},
        shared::Shared,
    },
    wire::{self, time},
};

pub(crate) const AFTER_RUNS: &str = "after runs";
pub(crate) const EXPIRIES: &str = "expiries";

/// How often a chore looks at its run. The server that ends the run makes a webhook due at once.
const LOOK_AGAIN: Duration = Duration::from_secs(15);
/// How long a throwaway thread outlives its run, for clients that are still to read it.
const LINGER: Duration = Duration::from_secs(120);
/// The pauses between the attempts at a webhook.
const RETRIES: [u64; 5] = [1, 5, 30, 120, 600];

/// This is a stored format.
#[derive(Serialize, Deserialize)]
pub(crate) struct AfterRun {
    thread: Uuid,
    /// The thread's stored id.
    key: String,
    run: String,
    /// `None` once it is delivered or given up.
    webhook: Option<String>,
    attempts: usize,
    deletes_thread: bool,
}

/// What happens to a thread that is not used for a time. This is a stored format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Expiry {
    /// In minutes.
    ttl: f64,
    #[serde(default)]
    strategy: Pruning,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Pruning {
    #[default]
    Delete,
    KeepLatest,
}

pub(crate) fn check_webhook(shared: &Shared, url: &str) -> Answer<Url> {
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
) -> Answer<()> {
    let first_look = if webhook.is_some() {
        LOOK_AGAIN
    } else {
        LINGER
    };
    let chore = AfterRun {
        thread: run.thread,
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
    pub(crate) async fn attend(&mut self, shared: &Shared) -> Answer<Option<SystemTime>> {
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
    async fn deliver(&mut self, shared: &Shared, run: &RunInfo) -> Answer<Option<Duration>> {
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

    async fn body(&self, shared: &Shared, info: &RunInfo) -> Answer<Value> {
        let run = Run::of(shared, self.thread, info)?;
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

pub(crate) fn minutes(field: &str, minutes: f64) -> Answer<Duration> {
    const CENTURY: Duration = Duration::from_hours(100 * 366 * 24);
    let time = Duration::try_from_secs_f64(minutes * 60.0).ok();
    time.filter(|time| !time.is_zero() && *time <= CENTURY)
        .ok_or_else(|| {
            Refusal::invalid(format!(
                "{field}: expected a positive number of minutes, up to 100 years"
            ))
        })
}

impl Pruning {
    pub(crate) async fn apply(self, shared: &Shared, key: &str, graph: Option<&str>) -> Answer<()> {
        match (self, graph) {
            (Self::Delete, _) => _ = shared.directory.delete(key).await?,
            (Self::KeepLatest, Some(graph)) => _ = shared.app(graph)?.prune(key, 1).await?,
            (Self::KeepLatest, None) => {}
        }
        Ok(())
    }
}

impl Expiry {
    pub(crate) fn idle(&self) -> Answer<Duration> {
        minutes("ttl", self.ttl)
    }

    /// Takes the place of any expiry that the thread stored as `key` has.
    pub(crate) async fn set(self, shared: &Shared, key: &str) -> Answer<()> {
        loop {
            let stored = shared.documents.get(EXPIRIES, key).await?;
            let mut document = stored.unwrap_or_else(|| Document::new(EXPIRIES, key, self.clone()));
            document.value = self.clone();
            document.due_at = Some(SystemTime::now() + self.idle()?);
            if shared.documents.put(&mut document).await? {
                return Ok(());
            }
        }
    }

    /// Keeps a later thread with the same id from inheriting an expiry.
    pub(crate) async fn clear(shared: &Shared, key: &str) -> Answer<()> {
        while let Some(document) = shared.documents.get::<Self>(EXPIRIES, key).await?
            && !shared.documents.delete(&document).await?
        {}
        Ok(())
    }

    /// Says when to look again.
    pub(crate) async fn attend(&self, shared: &Shared, key: &str) -> Answer<Option<SystemTime>> {
        let Some(thread) = shared.directory.thread(key).await? else {
            return Ok(None);
        };
        let now = SystemTime::now();
        let idle = self.idle()?;
        if thread.active_at() + idle > now {
            return Ok(Some(thread.active_at() + idle));
        }
        if !shared.directory.has_unfinished_runs(key).await? {
            self.strategy.apply(shared, key, thread.app()).await?;
        }
        Ok(Some(now + idle.max(LOOK_AGAIN)))
    }
}
