//! Cancels a run from any process.
//!
//! The request is a flag in the run's row, which also puts the row first among all that is due. The
//! run's worker sees it there and stops the run. Whoever then finds the flag does the rest, so a
//! canceller may die at any point.

use std::time::Duration;

use super::{
    settle::{end_unbegun, record, settle, unpark},
    standing::{LogEnd, Standing},
};
use crate::{
    error::{Error, ErrorKind},
    storage::{
        catalog::{
            Catalog,
            row::Found,
            run::{CancelRequest, Stage, StoredRun},
        },
        checkpoint::{Commit, Committed, Head, Replace, Status, ThreadId},
        log::{claim, pages::RecordPages},
        record::{
            call::{RunHeader, RunKind, RunOutcome},
            mark::{Mark, StopMark, StopReason},
        },
    },
    util::{
        clock,
        signal::{self, Listener, Topic},
    },
};

/// How long a runner has to stop by itself. After that its thread is taken from it, because it may
/// be dead, blocked, or no worker.
const PATIENCE_MS: u64 = 2_000;
const POLLING: Duration = Duration::from_millis(25);

/// Cancels the run, and returns its row once it has ended.
pub(crate) async fn cancel(
    catalog: &Catalog,
    thread: &ThreadId,
    id: &str,
    rolls_back: bool,
) -> Result<Found<StoredRun>, Error> {
    let mut changes = Listener::new(Topic::thread(thread.as_str()));
    loop {
        let row = find_stored(catalog, thread, id).await?;
        if row.end().is_some() {
            return Ok(row);
        }
        if let Some(row) = request(catalog, thread, row, rolls_back).await?
            && !finish(catalog, thread, row).await?
        {
            changes.wait(POLLING).await;
        }
    }
}

/// The run's row, which a direct call is given now if it has none yet.
async fn find_stored(
    catalog: &Catalog,
    thread: &ThreadId,
    id: &str,
) -> Result<Found<StoredRun>, Error> {
    let run = super::find(catalog, thread, id).await?;
    if run.position != 0 {
        return Ok(run);
    }
    let stored = catalog.add_run(thread, run.content);
    Ok(stored.await?.0)
}

/// Asks for the run to be cancelled, and leaves the rest to a worker.
pub(crate) async fn ask(
    catalog: &Catalog,
    thread: &ThreadId,
    id: &str,
    rolls_back: bool,
) -> Result<(), Error> {
    loop {
        let row = find_stored(catalog, thread, id).await?;
        if row.end().is_some() || request(catalog, thread, row, rolls_back).await?.is_some() {
            return Ok(());
        }
    }
}

/// Sets the flag. Returns `None` if the row has changed since it was found.
pub(super) async fn request(
    catalog: &Catalog,
    thread: &ThreadId,
    mut row: Found<StoredRun>,
    rolls_back: bool,
) -> Result<Option<Found<StoredRun>>, Error> {
    // Taking back what a worker began by itself would only have it begin again.
    let rolls_back = rolls_back && !matches!(row.kind, RunKind::Timer | RunKind::Recovery);
    if row
        .cancel
        .is_some_and(|cancel| cancel.rolls_back || !rolls_back)
    {
        return Ok(Some(row));
    }
    let asked_ms = row
        .cancel
        .map_or_else(clock::now_ms, |cancel| cancel.asked_ms);
    row.content.cancel = Some(CancelRequest {
        rolls_back,
        asked_ms,
    });
    let flagged = catalog
        .store(thread, row.content, Some(row.revision))
        .await?;
    signal::raise(Topic::WORK);
    if flagged.is_some() {
        catalog.post(thread).await;
    }
    Ok(flagged)
}

/// Does what can be done now about a row with the flag, and says whether that got anywhere.
pub(crate) async fn finish(
    catalog: &Catalog,
    thread: &ThreadId,
    row: Found<StoredRun>,
) -> Result<bool, Error> {
    let Some(cancel) = row.cancel.filter(|_| row.end().is_none()) else {
        return Ok(false);
    };
    let standing = Standing::read(&*catalog.db, thread).await?;
    let begun = standing
        .as_ref()
        .and_then(|standing| Some((standing, standing.run_named(&row.id)?)));
    let Some((standing, run)) = begun else {
        return finish_unbegun(catalog, thread, row, standing).await;
    };
    if standing.head.status == Status::Running {
        if clock::now_ms().abs_diff(cancel.asked_ms) < PATIENCE_MS {
            return Ok(false);
        }
        claim::abandon(&*catalog.db, thread, standing.head.version.epoch).await?;
        return Ok(true);
    }
    if cancel.rolls_back {
        return match roll_back(catalog, thread, standing.head, run, row).await {
            // The run's worker has replaced the log first.
            Err(error) if error.kind() == ErrorKind::TakenOver => Ok(true),
            result => result,
        };
    }
    if standing.unfinished_run().is_some() {
        return stop_last_call(catalog, thread, standing).await;
    }
    record(
        catalog,
        thread,
        standing.metadata.as_deref(),
        standing.stage(),
        Some(row),
    )
    .await?;
    Ok(true)
}

/// Ends a run that has not begun, or that has been rolled back.
async fn finish_unbegun(
    catalog: &Catalog,
    thread: &ThreadId,
    row: Found<StoredRun>,
    standing: Option<Standing>,
) -> Result<bool, Error> {
    // A worker may have read the row before it got the flag, and be about to claim the thread.
    // Moving the head fails that claim. A running call moves the head anyway.
    let head = standing.as_ref().map(|standing| standing.head);
    let status = head.map_or(Status::Done, |head| head.status);
    if status != Status::Running {
        let fence = Commit::after(thread, head, Vec::new()).leaving(status);
        if catalog.db.commit(&fence).await? == Committed::Conflict {
            return Ok(true);
        }
    }
    if !row.cancel.is_some_and(|cancel| cancel.rolls_back) {
        return end_unbegun(catalog, thread, row, RunOutcome::Cancelled).await;
    }
    // A rollback brings back the status and the timers that the thread had before.
    let wake_ms = standing.and_then(|standing| standing.wake_ms());
    catalog
        .edit_card(thread, |card| card.wake_by(wake_ms))
        .await?;
    if head.is_some() {
        catalog.align_card(thread).await?;
    }
    let was_sleeping = matches!(row.stage, Stage::Sleeping { .. });
    let has_ended = end_unbegun(catalog, thread, row, RunOutcome::RolledBack).await?;
    if was_sleeping {
        unpark(catalog, thread).await?;
    }
    Ok(has_ended)
}

/// Cuts the run's records off the log. The run then counts as one that has not begun.
async fn roll_back(
    catalog: &Catalog,
    thread: &ThreadId,
    head: Head,
    run: &RunHeader,
    mut row: Found<StoredRun>,
) -> Result<bool, Error> {
    let db = &*catalog.db;
    let before = LogEnd::head_at(db, thread, head, run.after.min(head.version.sequence)).await?;
    // Only an earlier release would have pruned what a run builds on. It is then merely cancelled.
    if before.base == 0 && head.first > 1 {
        row.content.cancel = row.cancel.map(|cancel| CancelRequest {
            rolls_back: false,
            ..cancel
        });
        return Ok(catalog
            .store(thread, row.content, Some(row.revision))
            .await?
            .is_some());
    }
    let records = RecordPages::new(thread, before).all(db).await?;
    let before = Head {
        status: run.status,
        ..before
    };
    let replace = Replace::new(thread.clone(), Some(head.version), before, records);
    Ok(db.replace(&replace).await? == Committed::Stored)
}

/// The mark which says that the thread's last call is cancelled.
pub(crate) fn stop_record(catalog: &Catalog, standing: &Standing) -> Result<Vec<u8>, Error> {
    let mut mark = StopMark::default();
    let mut outcome = RunOutcome::Done;
    if standing.resting_status != Status::Done {
        mark.reason = Some(StopReason::Cancelled);
        outcome = RunOutcome::Cancelled;
    }
    if standing.header.run.is_some() {
        let earlier = standing.stop.as_ref().and_then(|stop| stop.run.clone());
        let report = mark.run.insert(earlier.unwrap_or_default());
        report.end.get_or_insert_with(|| catalog.end_with(outcome));
    }
    Mark::Stopped(mark).to_note()?.encode()
}

/// Stores that the thread's last call is cancelled, so that nobody goes on with it, and settles its
/// run. Says whether the thread still stood where it was read.
pub(crate) async fn stop_last_call(
    catalog: &Catalog,
    thread: &ThreadId,
    standing: &Standing,
) -> Result<bool, Error> {
    let status = standing.resting_status;
    // A note needs a checkpoint before it.
    let mut records = Vec::new();
    if standing.head.base != 0 {
        records.push(stop_record(catalog, standing)?);
    }

    catalog
        .edit_card(thread, |card| card.status = Status::Running)
        .await?;
    let commit = Commit::after(thread, Some(standing.head), records).leaving(status);
    let is_stored = catalog.db.commit(&commit).await? == Committed::Stored;
    catalog.align_card(thread).await?;
    if is_stored && let Some(stopped) = Standing::read(&*catalog.db, thread).await? {
        settle(catalog, thread, &stopped).await?;
        if standing.asleep_until_ms().is_some() {
            unpark(catalog, thread).await?;
        }
    }
    Ok(is_stored)
}
