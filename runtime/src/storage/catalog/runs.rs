//! Reads and writes the rows of a thread's runs.

use std::{future::ready, time::Duration};

use tokio::time::sleep;

use super::{
    Catalog,
    pages::RowPages,
    row::Found,
    run::{StoredRun, URGENT},
    tags,
};
use crate::{
    error::Error,
    storage::{
        checkpoint::{ThreadId, rows::FoundRow},
        record::call::{RunEnd, RunOutcome},
    },
    util::{
        backoff::Backoff,
        signal::{self, Topic},
    },
};

/// The pauses of those who race for the next position on one thread.
const BACKOFF: Backoff = Backoff::doubling(Duration::from_millis(1), Duration::from_millis(100));

/// What the list of a thread's unfinished runs says of one.
#[derive(Clone, Copy)]
pub(crate) struct OpenRun {
    pub(crate) position: u64,
    pub(crate) ready_ms: u64,
    is_delayed: bool,
}

impl OpenRun {
    pub(crate) fn is_ready(self, now_ms: u64) -> bool {
        !self.is_delayed || self.ready_ms <= now_ms
    }

    pub(crate) fn is_to_be_cancelled(self) -> bool {
        self.ready_ms == URGENT
    }
}

impl Catalog {
    /// The run with this id, unless it has expired.
    pub(crate) async fn run(
        &self,
        thread: &ThreadId,
        id: &str,
    ) -> Result<Option<Found<StoredRun>>, Error> {
        let newest = self
            .first::<StoredRun>(tags::runs_named(thread, id))
            .await?;
        Ok(newest.filter(|run| !run.has_expired(self.clock.now_ms())))
    }

    /// The rows of this app's runs that are to be cancelled.
    pub(crate) async fn cancellations(&self) -> Result<Vec<FoundRow>, Error> {
        let due = RowPages::new([tags::due(self.app_name())], 256);
        due.up_to(URGENT).all(&*self.db).await
    }

    pub(crate) async fn run_at(
        &self,
        thread: &ThreadId,
        position: u64,
    ) -> Result<Option<Found<StoredRun>>, Error> {
        self.first(tags::of_thread(tags::RUNS, thread) + &tags::descending(position))
            .await
    }

    /// The thread's unfinished runs, in their order.
    pub(crate) async fn open_runs(&self, thread: &ThreadId) -> Result<Vec<OpenRun>, Error> {
        let rows = RowPages::new([tags::open_runs(thread)], 1_024)
            .all(&*self.db)
            .await?;
        let read = |place: &str| {
            let (position, rest) = tags::split_number(place)?;
            let (ready_ms, rest) = tags::split_number(rest)?;
            Some(OpenRun {
                position,
                ready_ms,
                is_delayed: rest == tags::DELAYED,
            })
        };
        Ok(rows.iter().filter_map(|row| read(&row.tag)).collect())
    }

    /// As [`append_run`](Self::append_run), whatever runs are ahead.
    pub(crate) async fn add_run(
        &self,
        thread: &ThreadId,
        run: StoredRun,
    ) -> Result<(Found<StoredRun>, bool), Error> {
        self.append_run(thread, run, |_| ready(Ok(()))).await
    }

    /// Adds `run` after the thread's other runs, unless one has its id. Returns the run with that
    /// id, and whether it is new.
    ///
    /// Only one writer can create the row at the next position. So no other run has been added
    /// between the check of the id or `admit` and the write. `admit` is told whether the thread has runs.
    pub(crate) async fn append_run<F>(
        &self,
        thread: &ThreadId,
        mut run: StoredRun,
        admit: impl Fn(bool) -> F,
    ) -> Result<(Found<StoredRun>, bool), Error>
    where
        F: Future<Output = Result<(), Error>>,
    {
        let mut retries = 0;
        loop {
            let mut runs = RowPages::new([tags::of_thread(tags::RUNS, thread)], 1);
            let newest = runs.next(&*self.db).await?.pop();
            let newest = newest.and_then(|row| Some(!tags::split_number(&row.tag)?.0));
            if newest.is_some()
                && let Some(existing) = self.run(thread, &run.id).await?
            {
                return Ok((existing, false));
            }
            admit(newest.is_some()).await?;
            run.position = newest.unwrap_or(0).saturating_add(1);
            if let Some(stored) = self.store_run(thread, run.clone(), None).await? {
                return Ok((stored, true));
            }
            sleep(BACKOFF.delay(retries)).await;
            retries += 1;
        }
    }

    /// [`store`](Self::store), which also tells those in this process who wait for the run.
    pub(crate) async fn store_run(
        &self,
        thread: &ThreadId,
        mut run: StoredRun,
        expected: Option<u64>,
    ) -> Result<Option<Found<StoredRun>>, Error> {
        if run.end().is_some() {
            run.request = None;
        }
        let stored = self.store(thread, run, expected).await?;
        signal::raise(Topic::thread(thread.as_str()));
        Ok(stored)
    }

    /// The end of a run that has this outcome now.
    pub(crate) fn end_with(&self, outcome: RunOutcome) -> RunEnd {
        RunEnd {
            outcome,
            ended_ms: self.clock.now_ms(),
            expires_ms: self.clock.ms_after(self.retention),
        }
    }
}
