//! One look at a thread, and at most one run on it.
//!
//! In this order, a turn finishes cancellations, goes on with the thread's last call, fires its
//! timers, or begins its next queued run. The head is read first, and a call is made only at that
//! version, so a turn that has stalled does no harm.

use std::{convert::Infallible, future::pending, sync::Arc};

use tokio::sync::Notify;

use super::runner::WorkerApp;
use crate::{
    engine::{
        call::Control,
        thread::request::{Assignment, CallProgress},
    },
    error::{Error, ErrorKind},
    storage::{
        catalog::{
            Catalog,
            row::Found,
            run::{Request, Stage, StoredRun},
            runs::OpenRun,
            tags,
        },
        checkpoint::{Head, Status, ThreadId},
        record::{
            call::{RunKind, RunOutcome, StoredError},
            metadata,
        },
        runs::{
            cancel::{self, stop_last_call},
            list::RunInfo,
            settle::{end_unbegun, park, record, row_of_call, unpark},
            standing::Standing,
        },
    },
    util::id::derive,
};

/// Runs are parked only behind a sleep that lasts longer than this. For a short one, looking at them
/// in vain costs less than writing them.
const PARKING_MS: u64 = 10_000;

/// What became of a turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    /// It did something, and the thread may need more at once.
    Again,
    /// It carried out the last run that the thread had.
    Done,
    /// What is due cannot be done now, mostly because another call holds the thread.
    Wait,
    /// Nothing is due before this time, if ever.
    Rest { until_ms: Option<u64> },
    /// What is due is for the workers of another graph.
    NotOurs,
}

/// How its worker reaches a turn.
#[derive(Default)]
pub(crate) struct Signals {
    pub(super) control: Control,
    /// A run of the thread is to be cancelled, perhaps the one that is running.
    pub(super) on_cancel: Notify,
    pub(super) after_run: Option<Arc<AfterRun>>,
}

/// Is told of each run that a worker has ended.
pub(crate) type AfterRun = dyn Fn(&RunInfo) + Send + Sync;

pub(super) struct Turn<'a> {
    runner: &'a dyn WorkerApp,
    catalog: &'a Catalog,
    thread: &'a ThreadId,
    signals: &'a Signals,
    now_ms: u64,
    head: Option<Head>,
    /// The thread's unfinished runs.
    open: Vec<OpenRun>,
}

impl<'a> Turn<'a> {
    pub(super) async fn take(
        runner: &'a dyn WorkerApp,
        thread: &'a ThreadId,
        signals: &'a Signals,
    ) -> Result<Verdict, Error> {
        let mut turn = Self {
            runner,
            catalog: runner.catalog(),
            thread,
            signals,
            now_ms: runner.catalog().clock.now_ms(),
            head: None,
            open: Vec::new(),
        };
        match turn.read_standing().await {
            Ok(standing) => turn.decide(standing).await,
            Err(error) if error.kind() == ErrorKind::Decode => turn.fail_next_run(error).await,
            Err(error) => Err(error),
        }
    }

    /// A thread that is missing or running has no standing.
    async fn read_standing(&mut self) -> Result<Option<Standing>, Error> {
        let db = &*self.catalog.db;
        self.head = db.head(self.thread).await?;
        match self.head {
            Some(head) if head.status != Status::Running => {
                Ok(Some(Standing::at(db, self.thread, head).await?))
            }
            _ => Ok(None),
        }
    }

    /// No run can begin on a thread that is damaged, so each in turn ends with that error.
    async fn fail_next_run(mut self, error: Error) -> Result<Verdict, Error> {
        self.open = self.catalog.open_runs(self.thread).await?;
        let Some(row) = self.next_run().await? else {
            return Err(error);
        };
        self.fail(row, &error).await
    }

    async fn decide(mut self, standing: Option<Standing>) -> Result<Verdict, Error> {
        let mut last_run = None;
        if let Some(standing) = &standing {
            // A sleep that is over is about to be woken, so its row need not hear of it.
            let stage = match standing.stage() {
                Stage::Sleeping { until_ms } if until_ms <= self.now_ms => Stage::Open,
                stage => stage,
            };
            last_run = record(
                self.catalog,
                self.thread,
                standing.metadata.as_deref(),
                stage,
                None,
            )
            .await?;
        }
        self.open = self.catalog.open_runs(self.thread).await?;
        if self.open.iter().any(|run| run.is_to_be_cancelled()) {
            return self.finish_cancellations().await;
        }
        if self.head.is_some_and(|head| head.status == Status::Running) {
            return Ok(Verdict::Wait);
        }
        if let Some(row) = &last_run {
            self.open.retain(|run| run.position != row.position);
        }
        if let Some(standing) = &standing
            && let Some(verdict) = self.see_to_last_call(standing, last_run).await?
        {
            return Ok(verdict);
        }
        match self.next_run().await? {
            Some(row) => self.begin(row, standing.as_ref()).await,
            None => self.rest(standing.as_ref()).await,
        }
    }

    async fn finish_cancellations(&self) -> Result<Verdict, Error> {
        let mut verdict = Verdict::Wait;
        for run in self.open.iter().filter(|run| run.is_to_be_cancelled()) {
            if let Some(row) = self.catalog.run_at(self.thread, run.position).await?
                && cancel::finish(self.catalog, self.thread, row).await?
            {
                verdict = Verdict::Again;
            }
        }
        Ok(verdict)
    }

    /// Returns `None` if the thread's last call is out of the way of the queue.
    async fn see_to_last_call(
        &self,
        standing: &Standing,
        row: Option<Found<StoredRun>>,
    ) -> Result<Option<Verdict>, Error> {
        let is_unfinished =
            standing.unfinished_run().is_some() && !row.as_ref().is_some_and(|row| row.is_final());
        let sleep_ms = standing.asleep_until_ms();
        // A run that was ready before a deadline goes first, since it may bring the answer.
        let first_ready_ms = self.ready_runs().next().map(|run| run.ready_ms);
        let next_ms = first_ready_ms
            .filter(|_| sleep_ms.is_none())
            .unwrap_or(self.now_ms);
        let as_of_ms = next_ms.min(self.now_ms);
        let has_timer_by = |time_ms| standing.wake_ms().is_some_and(|due_ms| due_ms <= time_ms);
        let is_abandoned = standing.head.status == Status::Abandoned;
        let was_cut_off = is_unfinished && row.is_some() && sleep_ms.is_none();
        let goes_on = is_abandoned || has_timer_by(as_of_ms) || was_cut_off;

        // The next run came after a deadline that this turn's clock has not reached.
        if !goes_on && has_timer_by(next_ms) {
            return Ok(Some(Verdict::Wait));
        }
        if !goes_on && sleep_ms.is_none() {
            // A direct call whose caller left gives way to the queue, as it would to another call.
            if is_unfinished && first_ready_ms.is_some() {
                stop_last_call(self.catalog, self.thread, standing).await?;
                return Ok(Some(Verdict::Again));
            }
            return Ok(None);
        }
        if !self.is_ours(standing).await? {
            return Ok(Some(Verdict::NotOurs));
        }
        if !goes_on {
            self.park_behind(standing).await?;
            return self.rest(Some(standing)).await.map(Some);
        }
        let row = match row.filter(|_| is_unfinished) {
            Some(row) => self.reopen(row).await?,
            None => self.add_row(standing, is_unfinished).await?,
        };
        match row {
            Some(row) => self.carry_out(row, None, as_of_ms).await.map(Some),
            None => Ok(Some(Verdict::Wait)),
        }
    }

    /// Whether the thread's last call was one of this worker's graph.
    async fn is_ours(&self, standing: &Standing) -> Result<bool, Error> {
        let own_name = self.catalog.name.as_ref();
        if let Some(name) = &standing.header.name {
            return Ok(Some(name) == own_name);
        }
        let card = self.catalog.card(self.thread).await?;
        if let Some(name) = card.as_ref().and_then(|card| card.name.as_ref()) {
            return Ok(Some(name) == own_name);
        }
        let run_graph = standing.header.run.as_ref().map(|run| &run.graph);
        if let Some(graph) = run_graph.or(card.as_ref().map(|card| &card.graph)) {
            return Ok(graph == self.catalog.app_name());
        }
        // Nothing says whose it is. A named app takes it only if a run of its own waits there.
        if own_name.is_none() {
            return Ok(true);
        }
        Ok(self
            .next_run()
            .await?
            .is_some_and(|run| run.graph == self.catalog.app_name()))
    }

    async fn park_behind(&self, standing: &Standing) -> Result<(), Error> {
        let until_ms = standing.asleep_until_ms().unwrap_or(0);
        if until_ms < self.now_ms + PARKING_MS || self.open.is_empty() {
            return Ok(());
        }
        park(self.catalog, self.thread, until_ms).await?;
        // Whoever cut the sleep short meanwhile may have found nothing to unpark.
        if self.has_head_moved().await? {
            unpark(self.catalog, self.thread).await?;
        }
        Ok(())
    }

    /// Has the row of a run that goes on say so. Returns `None` if another worker was faster.
    async fn reopen(&self, mut row: Found<StoredRun>) -> Result<Option<Found<StoredRun>>, Error> {
        if matches!(row.stage, Stage::Open) {
            return Ok(Some(row));
        }
        row.content.stage = Stage::Open;
        self.catalog
            .store_run(self.thread, row.content, Some(row.revision))
            .await
    }

    /// Makes the run by which a direct call goes on, with that call's options and metadata.
    async fn add_row(
        &self,
        standing: &Standing,
        is_unfinished: bool,
    ) -> Result<Option<Found<StoredRun>>, Error> {
        self.runner.check_loads(self.thread).await?;
        let stored = standing.metadata.as_deref();
        let own_run = row_of_call(self.catalog, stored).filter(|_| is_unfinished);
        let run = own_run.unwrap_or_else(|| {
            let (kind, word) = match standing.head.status {
                Status::Abandoned => (RunKind::Recovery, "recovery"),
                _ => (RunKind::Timer, "timer"),
            };
            // Every worker that reads this head makes the same id, and so the same run.
            let version = standing.head.version;
            let id = format!("{word}-{:016x}", derive(version.epoch, version.sequence));
            StoredRun {
                metadata: metadata::encode(&metadata::of_user(stored)),
                options: standing.header.options.clone(),
                ..StoredRun::new(id, self.catalog.app_name().to_owned(), kind, self.now_ms)
            }
        });
        let (row, _) = self.catalog.add_run(self.thread, run).await?;
        Ok(Some(row).filter(|row| row.end().is_none() && row.cancel.is_none()))
    }

    fn ready_runs(&self) -> impl Iterator<Item = &OpenRun> {
        self.open.iter().filter(|run| run.is_ready(self.now_ms))
    }

    /// The first run whose delay is over.
    async fn next_run(&self) -> Result<Option<Found<StoredRun>>, Error> {
        let Some(next) = self.ready_runs().next() else {
            return Ok(None);
        };
        self.catalog.run_at(self.thread, next.position).await
    }

    async fn begin(
        &self,
        row: Found<StoredRun>,
        standing: Option<&Standing>,
    ) -> Result<Verdict, Error> {
        if row.end().is_some() || row.cancel.is_some() {
            return Ok(Verdict::Again);
        }
        if row.graph != self.catalog.app_name() {
            return Ok(Verdict::Wait);
        }
        let Some(request) = row.request.clone() else {
            return self.drop_stale(row).await;
        };
        // In a rolling deploy, what the later version has stored is left to its workers.
        let input_version = match request {
            Request::Input { version, .. } | Request::Amend { version, .. } => version,
            _ => 0,
        };
        let version = input_version.max(standing.map_or(0, |standing| standing.state_version));
        if version > self.runner.state_version() {
            let message = format!("its next run needs a worker whose state has version {version}");
            return Err(Error::new(ErrorKind::GraphChanged, message));
        }
        let as_of_ms = row.ready_ms.min(self.now_ms);
        self.carry_out(row, Some(request), as_of_ms).await
    }

    /// Does away with a run that was only to go on with something which the log no longer ends with.
    async fn drop_stale(&self, row: Found<StoredRun>) -> Result<Verdict, Error> {
        // At a later head, the run may well be the one that is running.
        if self.has_head_moved().await? {
            return Ok(Verdict::Again);
        }
        if row.after.is_some() && self.head.is_some() {
            end_unbegun(self.catalog, self.thread, row, RunOutcome::Cancelled).await?;
        } else {
            self.catalog
                .delete_row(row.key(self.thread), row.revision)
                .await?;
        }
        Ok(Verdict::Again)
    }

    async fn carry_out(
        &self,
        row: Found<StoredRun>,
        request: Option<Request>,
        as_of_ms: u64,
    ) -> Result<Verdict, Error> {
        let position = row.position;
        let is_new = request.is_some();
        let progress = Arc::<CallProgress>::default();
        let assignment = Assignment {
            version: self.head.map(|head| head.version),
            row,
            as_of_ms,
            progress: progress.clone(),
        };
        let control = &self.signals.control;
        let ended = tokio::select! {
            ended = self.runner.carry_out(self.thread, assignment, request, control) => ended,
            never = self.watch_for_cancel(position) => match never {},
        };
        match (progress.settled.get(), &ended) {
            (Some(row), _) => self.tell_if_ended(row),
            (_, Err(error)) if error.kind() == ErrorKind::Busy => {}
            _ => self.tell_of_end(position).await,
        }
        let has_others = self.open.iter().any(|run| run.position != position);
        let error = match ended {
            Ok(()) if has_others || control.is_cancelled() => return Ok(Verdict::Again),
            Ok(()) => return Ok(Verdict::Done),
            Err(error) => error,
        };
        let Some(row) = self.catalog.run_at(self.thread, position).await? else {
            // The thread was deleted, and the run may have kept events since.
            self.catalog
                .delete_list(&tags::events_of(self.thread, position))
                .await?;
            return Ok(Verdict::Again);
        };
        match error.kind() {
            ErrorKind::Busy | ErrorKind::TakenOver => Ok(Verdict::Wait),
            ErrorKind::Cancelled => Ok(Verdict::Again),
            _ if row.end().is_some() => {
                self.report_failure(&row, &error);
                Ok(Verdict::Again)
            }
            // Another try, or a worker of another deploy, may do better.
            ErrorKind::Storage | ErrorKind::NewerFormat | ErrorKind::MissingEncryptionKey => {
                Err(error)
            }
            ErrorKind::GraphChanged if self.runner.leaves_to_others(self.thread, &row.id) => {
                Err(error)
            }
            _ if is_new && !self.has_head_moved().await? => self.fail(row, &error).await,
            _ => Err(error),
        }
    }

    /// Cancels the call once the run's row asks for that.
    async fn watch_for_cancel(&self, position: u64) -> Infallible {
        loop {
            self.signals.on_cancel.notified().await;
            // After an error the worker's next signal brings another look.
            if let Ok(row) = self.catalog.run_at(self.thread, position).await
                && row.is_none_or(|row| row.cancel.is_some())
            {
                self.signals.control.cancel();
                return pending().await;
            }
        }
    }

    /// Ends a run that cannot begin.
    async fn fail(&self, row: Found<StoredRun>, error: &Error) -> Result<Verdict, Error> {
        self.report_failure(&row, error);
        let outcome = RunOutcome::Failed(StoredError::new(error));
        let position = row.position;
        if end_unbegun(self.catalog, self.thread, row, outcome).await? {
            self.tell_of_end(position).await;
        }
        Ok(Verdict::Again)
    }

    async fn tell_of_end(&self, position: u64) {
        if self.signals.after_run.is_some()
            && let Ok(Some(run)) = self.catalog.run_at(self.thread, position).await
        {
            self.tell_if_ended(&run);
        }
    }

    fn tell_if_ended(&self, run: &StoredRun) {
        if let Some(after_run) = &self.signals.after_run
            && run.end().is_some()
        {
            after_run(&RunInfo::new(self.thread, run, true));
        }
    }

    /// Nobody may be waiting for the run, so its failure is logged.
    fn report_failure(&self, run: &StoredRun, error: &Error) {
        tracing::warn!(
            target: "stategraph",
            thread = self.thread.as_str(),
            run = run.id,
            "a run failed: {error:#}"
        );
    }

    /// Sets when the thread's card is next due, now that nothing is to be done.
    async fn rest(&self, standing: Option<&Standing>) -> Result<Verdict, Error> {
        let wake_ms = standing.and_then(Standing::wake_ms);
        // The head is read again after the card. A call that begins later fails this write.
        if let Some(mut card) = self.catalog.card(self.thread).await?
            && card.wake_ms != wake_ms
            && !self.has_head_moved().await?
        {
            card.content.wake_ms = wake_ms;
            self.catalog
                .store(self.thread, card.content, Some(card.revision))
                .await?;
        }
        // Runs wait behind a sleep, and otherwise only for their delays.
        let delays = self.open.iter().map(|run| run.ready_ms);
        let until_ms = standing
            .and_then(Standing::asleep_until_ms)
            .or_else(|| delays.chain(wake_ms).min());
        Ok(Verdict::Rest { until_ms })
    }

    async fn has_head_moved(&self) -> Result<bool, Error> {
        let now = self.catalog.db.head(self.thread).await?;
        Ok(now.map(|head| head.version) != self.head.map(|head| head.version))
    }
}
