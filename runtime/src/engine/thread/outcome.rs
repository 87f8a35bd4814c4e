//! The outcome of a run with an id: how its call reports it, and how others read it back.

use std::time::Duration;

use tokio::time::Instant;

use super::{
    Threads, ending, load::LoadedThread, read_from, request::Assignment, view::CheckpointView,
};
use crate::{
    engine::{
        call::{Call, scope::PauseReason},
        ctx::question::PendingQuestion,
        event::UsageByModel,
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
        log::writer::Release,
        record::call::{RunOutcome, RunReport, StoredPause},
        runs::{
            self,
            removal::sweep,
            settle::record,
            standing::{LogEnd, Standing},
        },
    },
    util::{
        signal::{Listener, Topic},
        sync::lock,
    },
};

/// The pause before the next look at a run that another process may be carrying out, and that has
/// had no news for `quiet`. It grows slowly, so that thousands can wait for runs that take long.
/// It begins at half the time between two batches of kept events.
pub(super) fn poll_delay(quiet: Duration) -> Duration {
    (quiet / 8).clamp(Duration::from_millis(25), Duration::from_secs(1))
}

/// How many expired runs a direct call removes. That is more than it adds, so they do not pile up
/// where no worker runs.
const SWEPT_BY_A_CALL: usize = 2;

pub(crate) struct CallOutcome<S> {
    pub(crate) stop: Stop,
    pub(crate) view: CheckpointView<S>,
    /// The open questions that this call did away with.
    pub(crate) dropped: Vec<PendingQuestion>,
    pub(crate) usage: UsageByModel,
}

/// What a call adds to its run's report.
pub(super) struct CallEnd<'a> {
    pub(super) call: &'a Call,
    pub(super) stop: &'a Result<Stop, Error>,
    pub(super) usage: UsageByModel,
    pub(super) dropped: &'a [PendingQuestion],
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
        let (head, mut loaded) = read_from(&self.catalog, thread, head, load).await?;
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

/// Puts the run's report into the mark of its call's `release`.
pub(super) fn add_report(
    catalog: &Catalog,
    release: &mut Release,
    mut report: Box<RunReport>,
    mut end: CallEnd<'_>,
) {
    end.usage += &usage_of(&report);
    let usage = end.usage.iter();
    report.usage = usage
        .map(|(model, usage)| (model.to_owned(), usage))
        .collect();
    report
        .dropped
        .extend(end.dropped.iter().map(|question| question.stored.clone()));
    let outcome = ending::outcome(end.call, release.status, end.stop);
    report.end = outcome.map(|outcome| catalog.end_with(outcome));
    release.mark.get_or_insert_default().run = Some(report);
}

/// Tells the row of a run what its call has just stored. `stored` is that call's metadata. The
/// log has it all already, so after a failure a worker or the thread's next call does this.
pub(super) async fn settle_own(
    catalog: &Catalog,
    thread: &ThreadId,
    stored: Option<&str>,
    stage: Stage,
    assignment: Option<&Assignment>,
) {
    let known = assignment.map(|assignment| assignment.row.clone());
    let result = match (
        record(catalog, thread, stored, stage, known).await,
        assignment,
    ) {
        (Ok(row), Some(assignment)) => {
            _ = assignment.progress.settled.set(row);
            Ok(())
        }
        (Ok(_), None) => sweep(catalog, SWEPT_BY_A_CALL).await,
        (Err(error), _) => Err(error),
    };
    if let Err(error) = result {
        tracing::warn!(target: "stategraph", thread = thread.as_str(), "{error:#}");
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

/// The stage of a run after its call's `release`, whose last record is `last`.
pub(super) fn stage_after(call: &Call, release: &Release, last: u64) -> Stage {
    Stage::after(
        release.mark.as_ref(),
        last,
        lock(&call.journal).next_timer_ms(),
    )
}

fn usage_of(report: &RunReport) -> UsageByModel {
    let mut by_model = UsageByModel::default();
    for (model, usage) in &report.usage {
        by_model.count(model, *usage);
    }
    by_model
}

fn outcome_is_gone(run: &StoredRun) -> Error {
    let message = format!(
        "the run {:?} has ended, but the thread no longer has the checkpoint that it ended at; \
         read the thread's `state()`",
        run.id
    );
    Error::new(ErrorKind::UnknownCheckpoint, message)
}
