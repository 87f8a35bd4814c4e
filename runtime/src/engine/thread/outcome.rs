//! Reads back the outcome of a run with an id.

use std::time::Duration;

use tokio::time::Instant;

use super::{Threads, load::LoadedThread, report::usage_of, view::CheckpointView};
use crate::{
    engine::{
        call::scope::PauseReason, ctx::question::PendingQuestion, event::UsageByModel,
        executor::Stop,
    },
    error::{Error, ErrorKind},
    state::GraphState,
    storage::{
        catalog::{
            Catalog,
            row::Found,
            run::{Stage, StoredRun},
        },
        checkpoint::{Head, ThreadId},
        log::reread::retry_if_replaced_from,
        record::call::{RunOutcome, StoredPause},
        runs::{
            self,
            standing::{LogEnd, Standing},
        },
    },
    util::signal::{Listener, Topic},
};

/// The pause before the next look at a run that another process may be carrying out, and that has
/// had no news for `quiet`. It grows slowly, so that thousands can wait for runs that take long.
/// It begins at half the time between two batches of kept events.
pub(super) fn poll_delay(quiet: Duration) -> Duration {
    (quiet / 8).clamp(Duration::from_millis(25), Duration::from_secs(1))
}

pub(crate) struct CallOutcome<S> {
    pub(crate) stop: Stop,
    pub(crate) view: CheckpointView<S>,
    /// The open questions that this call did away with.
    pub(crate) dropped: Vec<PendingQuestion>,
    pub(crate) usage: UsageByModel,
}

impl Threads {
    /// Waits until the run has ended.
    pub(crate) async fn wait<S: GraphState>(
        &self,
        thread: &ThreadId,
        id: &str,
    ) -> Result<CallOutcome<S>, Error> {
        let mut changes = Listener::new(Topic::thread(thread.as_str()));
        let began = Instant::now();
        loop {
            let run = own_run(&self.catalog, thread, id).await?;
            if run.end().is_some() {
                return self.outcome_of(thread, &run).await;
            }
            changes.wait(poll_delay(began.elapsed())).await;
        }
    }

    /// What the call that ended `run` returned, with the thread as it stood then.
    pub(super) async fn outcome_of<S: GraphState>(
        &self,
        thread: &ThreadId,
        run: &StoredRun,
    ) -> Result<CallOutcome<S>, Error> {
        // A run's own error needs no head, and must not give way to a failure to read one.
        if let Some(error) = run.error() {
            return Err(error);
        }
        let head = self.catalog.db.head(thread).await?;
        self.outcome_at(thread, head, run).await
    }

    /// The same for a caller who has read a `head` that counts all the run's records.
    pub(super) async fn outcome_at<S: GraphState>(
        &self,
        thread: &ThreadId,
        head: Option<Head>,
        run: &StoredRun,
    ) -> Result<CallOutcome<S>, Error> {
        if let Some(error) = run.error() {
            return Err(error);
        }
        let Stage::Ended {
            report,
            last: Some(last),
        } = &run.stage
        else {
            return Err(outcome_is_gone(run));
        };
        let stop = match run.end().map(|end| &end.outcome) {
            Some(RunOutcome::Paused(pause)) => Stop::Paused(match pause {
                StoredPause::Question => PauseReason::Question,
                StoredPause::Before => PauseReason::Before,
                StoredPause::After => PauseReason::After,
                StoredPause::Stopped => PauseReason::Stopped,
            }),
            _ => Stop::Done,
        };
        let load = |head: Option<Head>| async move {
            let head = head.ok_or_else(|| outcome_is_gone(run))?;
            Ok((head, self.as_of_record(thread, head, *last, run).await?))
        };
        let (head, mut loaded) =
            retry_if_replaced_from(&*self.catalog.db, thread, head, load).await?;
        loaded.state.reset_transient();
        let status = Standing::new(head, &loaded.latest, &loaded.journal).resting_status;
        Ok(CallOutcome {
            stop,
            view: CheckpointView::of(&loaded, Some(status))?,
            dropped: report.dropped.iter().map(PendingQuestion::new).collect(),
            usage: usage_of(report),
        })
    }

    /// The thread as it stood when `last` was its last record.
    async fn as_of_record<S: GraphState>(
        &self,
        thread: &ThreadId,
        head: Head,
        last: u64,
        run: &StoredRun,
    ) -> Result<LoadedThread<S>, Error> {
        if last == head.version.sequence {
            return self.share(thread, head).await;
        }
        if last > head.version.sequence || last.max(1) < head.first {
            return Err(outcome_is_gone(run));
        }
        let then = LogEnd::head_at(&*self.catalog.db, thread, head, last).await?;
        self.migrated(self.reader(thread, then).latest().await?)
    }
}

/// A run of this app's graph.
pub(crate) async fn own_run(
    catalog: &Catalog,
    thread: &ThreadId,
    id: &str,
) -> Result<Found<StoredRun>, Error> {
    let run = runs::find(catalog, thread, id).await?;
    if run.graph != catalog.app_name() {
        return Err(catalog.wrong_app(&run.graph));
    }
    Ok(run)
}

fn outcome_is_gone(run: &StoredRun) -> Error {
    let message = format!(
        "the run {:?} has ended, but the thread no longer has the checkpoint that it ended at; \
         read the thread's `state()`",
        run.id
    );
    Error::new(ErrorKind::UnknownCheckpoint, message)
}
