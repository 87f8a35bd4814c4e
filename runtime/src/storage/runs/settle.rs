//! Writes into a run's row what the log says of it.

use super::standing::Standing;
use crate::{
    error::Error,
    storage::{
        catalog::{
            Catalog,
            row::Found,
            run::{Stage, StoredRun},
        },
        checkpoint::ThreadId,
        record::{
            call::{CallHeader, RunOutcome, RunReport},
            metadata,
        },
    },
    util::signal::{self, Topic},
};

/// Settles the run of the thread's last call, and returns its row if it has one.
pub(crate) async fn settle(
    catalog: &Catalog,
    thread: &ThreadId,
    standing: &Standing,
) -> Result<Option<Found<StoredRun>>, Error> {
    let stored = standing.metadata.as_deref();
    record(catalog, thread, stored, standing.stage(), None).await
}

/// Stores that the run of the call with the metadata `stored` has reached `stage`. `known` is its
/// row as it was last seen, which saves a read.
///
/// A row that asks for more than has happened, such as a rollback, is left to `cancel`.
pub(crate) async fn record(
    catalog: &Catalog,
    thread: &ThreadId,
    stored: Option<&str>,
    stage: Stage,
    mut known: Option<Found<StoredRun>>,
) -> Result<Option<Found<StoredRun>>, Error> {
    let Some(header) = CallHeader::read(stored).run else {
        return Ok(None);
    };
    loop {
        if known.is_none() {
            known = catalog.run(thread, &header.id).await?;
        }
        let Some(row) = known.take() else {
            // A direct call gets its row here.
            let Some(mut fresh) = row_of_call(catalog, stored) else {
                return Ok(None);
            };
            fresh.stage = stage.clone();
            if matches!(stage, Stage::Open) || fresh.has_expired(catalog.clock.now_ms()) {
                return Ok(None);
            }
            let (row, is_new) = catalog.add_run(thread, fresh).await?;
            // The thread may have been deleted since. A deletion that comes later finds the row.
            if is_new && catalog.db.head(thread).await?.is_none() {
                catalog.delete_row(row.key(thread), row.revision).await?;
                return Ok(None);
            }
            known = Some(row);
            continue;
        };
        if !is_behind(&row, &stage) {
            return Ok(Some(row));
        }
        let was_sleeping = matches!(row.stage, Stage::Sleeping { .. });
        let run = StoredRun {
            stage: stage.clone(),
            after: Some(header.after),
            request: None,
            ..row.content
        };
        if let Some(row) = catalog.store_run(thread, run, Some(row.revision)).await? {
            if was_sleeping {
                unpark(catalog, thread).await?;
            }
            return Ok(Some(row));
        }
    }
}

/// An open row for the run of the call with the metadata `stored`, if that call has an id.
pub(crate) fn row_of_call(catalog: &Catalog, stored: Option<&str>) -> Option<StoredRun> {
    let header = CallHeader::read(stored);
    let run = header.run?;
    Some(StoredRun {
        metadata: metadata::encode(&metadata::of_user(stored)),
        options: header.options,
        after: Some(run.after),
        ..StoredRun::new(run.id, run.graph, run.kind, catalog.clock.now_ms())
    })
}

fn is_behind(row: &StoredRun, stage: &Stage) -> bool {
    match (&row.stage, stage) {
        _ if row.is_final() => false,
        (_, Stage::Open) => false,
        (_, Stage::Ended { .. }) => !row.cancel.is_some_and(|cancel| cancel.rolls_back),
        (
            Stage::Sleeping { until_ms },
            Stage::Sleeping {
                until_ms: logged_ms,
            },
        ) => until_ms != logged_ms,
        (_, Stage::Sleeping { .. }) => row.cancel.is_none(),
    }
}

/// Ends a run of which the log has nothing. Says whether its row was still as it had been found.
pub(crate) async fn end_unbegun(
    catalog: &Catalog,
    thread: &ThreadId,
    row: Found<StoredRun>,
    outcome: RunOutcome,
) -> Result<bool, Error> {
    let report = RunReport {
        end: Some(catalog.end_with(outcome)),
        ..RunReport::default()
    };
    let run = StoredRun {
        stage: Stage::Ended { report, last: None },
        after: None,
        ..row.content
    };
    Ok(catalog
        .store_run(thread, run, Some(row.revision))
        .await?
        .is_some())
}

/// Keeps workers from looking at the thread's queued runs until a sleep ahead of them has ended.
pub(crate) async fn park(catalog: &Catalog, thread: &ThreadId, until_ms: u64) -> Result<(), Error> {
    // Those before the first that is parked already were parked with it.
    for open in catalog.open_runs(thread).await?.into_iter().rev() {
        if !set_parked(catalog, thread, open.position, Some(until_ms)).await? {
            break;
        }
    }
    Ok(())
}

/// Makes the runs due again that were parked behind a sleep which has been cut short.
pub(crate) async fn unpark(catalog: &Catalog, thread: &ThreadId) -> Result<(), Error> {
    let runs = catalog.open_runs(thread).await?;
    for open in &runs {
        set_parked(catalog, thread, open.position, None).await?;
    }
    signal::raise(Topic::WORK);
    if !runs.is_empty() {
        catalog.post(thread).await;
    }
    Ok(())
}

/// Returns false if the run was parked like that already.
async fn set_parked(
    catalog: &Catalog,
    thread: &ThreadId,
    position: u64,
    until_ms: Option<u64>,
) -> Result<bool, Error> {
    while let Some(mut row) = catalog.run_at(thread, position).await?
        && matches!(row.stage, Stage::Open)
    {
        if row.parked_until_ms == until_ms {
            return Ok(false);
        }
        row.content.parked_until_ms = until_ms;
        if catalog
            .store(thread, row.content, Some(row.revision))
            .await?
            .is_some()
        {
            break;
        }
    }
    Ok(true)
}
