//! Deletes and prunes threads: on request, or once they have not been used for a time.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use stategraph::documents::Document;

use super::{chore::LOOK_AGAIN, cron, run, thread::Thread};
use crate::{
    base::{refusal::ApiResult, shared::Shared, user::Owner},
    wire::minutes,
};

pub(crate) const EXPIRIES: &str = "expiries";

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

impl Pruning {
    pub(crate) async fn apply(self, shared: &Shared, thread: &Thread) -> ApiResult<()> {
        match self {
            Self::Delete => {
                // A later thread with the same id must not inherit the expiry.
                shared
                    .documents
                    .force_delete(EXPIRIES, thread.key())
                    .await?;
                delete(shared, thread).await
            }
            Self::KeepLatest => keep_latest(shared, thread).await,
        }
    }
}

async fn delete(shared: &Shared, thread: &Thread) -> ApiResult<()> {
    let owner = Owner::of_thread(thread.key());
    cron::delete_where(shared, &owner, |cron| cron.thread_id == Some(thread.id)).await?;
    // A deletion alone would leave a node running until its worker next looks.
    if thread.is_busy(shared).await? {
        run::cancel_unfinished(shared, thread.key()).await?;
    }
    shared.directory.delete(thread.key()).await?;
    Ok(())
}

async fn keep_latest(shared: &Shared, thread: &Thread) -> ApiResult<()> {
    if let Some(app) = thread.app(shared)? {
        app.prune(thread.key(), 1).await?;
    }
    Ok(())
}

impl Expiry {
    pub(crate) fn idle(&self) -> ApiResult<Duration> {
        minutes("ttl", self.ttl)
    }

    /// Takes the place of any expiry that the thread stored as `key` has.
    pub(crate) async fn set(self, shared: &Shared, key: &str) -> ApiResult<()> {
        let due_at = SystemTime::now() + self.idle()?;
        let mut document = Document::new(EXPIRIES, key, self);
        document.due_at = Some(due_at);
        Ok(shared.documents.force_put(document).await?)
    }

    /// Says when to look again.
    pub(crate) async fn attend(&self, shared: &Shared, key: &str) -> ApiResult<Option<SystemTime>> {
        let Some(thread) = shared.directory.thread(key).await?.and_then(Thread::listed) else {
            return Ok(None);
        };
        let now = SystemTime::now();
        let idle = self.idle()?;
        let expires_at = thread.info.active_at() + idle;
        if expires_at > now {
            return Ok(Some(expires_at));
        }
        if !thread.is_busy(shared).await? {
            match self.strategy {
                Pruning::Delete => {
                    // The expiry goes last, so that a crash in between does not lose it.
                    delete(shared, &thread).await?;
                    return Ok(None);
                }
                Pruning::KeepLatest => keep_latest(shared, &thread).await?,
            }
        }
        Ok(Some(now + idle.max(LOOK_AGAIN)))
    }
}
