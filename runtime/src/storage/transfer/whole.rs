//! A whole thread in memory, as an import and a copy store it: its log, and its rows.

use std::collections::{HashMap, HashSet};

use crate::{
    error::{Error, ErrorKind},
    storage::{
        catalog::{
            Catalog, card::Card, pages::RowPages, row::Row, run::CancelRequest, tags,
            unless_unsupported,
        },
        checkpoint::{Committed, Head, Replace, Status, ThreadId},
        log::pages::RecordPages,
        record::{
            mark::{Mark, ResumeMark, StopMark},
            metadata,
        },
        runs::{cancel::stop_last_call, removal::delete_runs, standing::Standing},
        upkeep::{changed_meanwhile, refuse_running},
    },
    util::signal::{self, Topic},
};

#[derive(Clone)]
pub(crate) struct WholeThread {
    pub(crate) head: Head,
    pub(crate) records: Vec<Vec<u8>>,
    /// The runs in their order, their events, and last the card.
    pub(crate) rows: Vec<Row>,
}

/// The rows of a thread, in the order of [`WholeThread::rows`]. Runs that have expired are left out.
pub(super) async fn read_rows(catalog: &Catalog, thread: &ThreadId) -> Result<Vec<Row>, Error> {
    let read = async |kind| -> Result<Vec<Row>, Error> {
        let pages = RowPages::new([tags::of_thread(kind, thread)], 64).with_bytes();
        pages
            .all(&*catalog.db)
            .await?
            .iter()
            .map(Row::decode)
            .collect()
    };
    let now_ms = catalog.clock.now_ms();
    let mut rows = read(tags::RUNS).await?;
    rows.reverse();
    rows.retain(|row| !matches!(row, Row::Run(run) if run.has_expired(now_ms)));
    let mut events = read(tags::EVENTS).await?;
    let positions: HashSet<u64> = rows
        .iter()
        .filter_map(|row| match row {
            Row::Run(run) => Some(run.position),
            _ => None,
        })
        .collect();
    events.retain(|row| matches!(row, Row::Events(batch) if positions.contains(&batch.run)));
    rows.extend(events);
    rows.extend(read(tags::CARDS).await?);
    Ok(rows)
}

impl WholeThread {
    /// The thread as of `head` with its card, and without its runs.
    pub(crate) async fn read(
        catalog: &Catalog,
        thread: &ThreadId,
        mut head: Head,
    ) -> Result<Self, Error> {
        let card = unless_unsupported(catalog.card(thread).await)?;
        let mut records = RecordPages::new(thread, head).all(&*catalog.db).await?;
        let marks = without_run(Standing::at(&*catalog.db, thread, head).await?)?;
        head.version.sequence += marks.len() as u64;
        records.extend(marks);
        Ok(Self {
            head,
            records,
            rows: Vec::from_iter(card.map(|card| Row::Card(card.content))),
        })
    }

    /// Stores it as `thread`. The result is `false`, and nothing is stored, if that exists and may
    /// not be overwritten.
    pub(crate) async fn store(
        mut self,
        catalog: &Catalog,
        thread: &ThreadId,
        overwrite: bool,
    ) -> Result<bool, Error> {
        let found = catalog.db.head(thread).await?;
        // This also refuses a database that could not keep the rows, before anything is stored.
        let open_runs = match catalog.open_runs(thread).await {
            open_runs if self.rows.is_empty() => unless_unsupported(open_runs)?,
            open_runs => open_runs?,
        };
        if !overwrite && (found.is_some() || !open_runs.is_empty()) {
            return Ok(false);
        }
        found.map(refuse_running).transpose()?;

        // The original's runner may be alive, and recovery must not start a second one on the copy.
        let was_running = self.head.status == Status::Running;
        if was_running {
            self.head.status = Status::Paused;
            // The mark says that this is no pause at a breakpoint.
            if self.head.base != 0 {
                self.records
                    .push(Mark::Stopped(StopMark::default()).to_note()?.encode()?);
                self.head.version.sequence += 1;
            }
        }
        // If the thread is created or changed after the check, the replace conflicts.
        let expected = found.map(|head| head.version);
        let replace = Replace::new(thread.clone(), expected, self.head, self.records);
        match catalog.db.replace(&replace).await? {
            Committed::Stored => {}
            Committed::Conflict if overwrite => return Err(changed_meanwhile()),
            Committed::Conflict => return Ok(false),
        }
        let stored = store_rows(catalog, thread, self.rows, was_running).await;
        unless_unsupported(stored).map_err(|cause| {
            let message = "its history is stored, but not all of its metadata, runs and timers; \
                           delete it and try again";
            Error::new(ErrorKind::Storage, message).caused_by(cause)
        })?;
        Ok(true)
    }
}

/// The marks that make a log's last call one without an id, so that a copy has no run.
fn without_run(mut standing: Standing) -> Result<Vec<Vec<u8>>, Error> {
    if standing.header.run.take().is_none() {
        return Ok(Vec::new());
    }
    let attached = metadata::of_user(standing.metadata.as_deref());
    let stored = standing.header.store_with(&attached);
    let resumed = Mark::Resumed(ResumeMark {
        metadata: Some(stored.unwrap_or_else(|| "{}".into())),
        ..ResumeMark::default()
    });
    let stopped = standing
        .stop
        .map(|stop| Mark::Stopped(StopMark { run: None, ..stop }));
    let marks = [resumed].into_iter().chain(stopped);
    marks.map(|mark| mark.to_note()?.encode()).collect()
}

/// Puts `rows` in place of those that the thread had.
async fn store_rows(
    catalog: &Catalog,
    thread: &ThreadId,
    rows: Vec<Row>,
    was_running: bool,
) -> Result<(), Error> {
    delete_runs(catalog, thread).await?;
    catalog.delete_list(&Card::key(thread)).await?;
    if rows.is_empty() {
        return Ok(());
    }
    let Some(standing) = Standing::read(&*catalog.db, thread).await? else {
        return Ok(());
    };
    let cut_off = standing.unfinished_run().filter(|_| was_running);
    // Runs are numbered anew, because others may be queued meanwhile.
    let mut positions = HashMap::new();
    for row in rows {
        match row {
            Row::Run(mut run) => {
                if cut_off.is_some_and(|cut_off| cut_off.id == run.id) {
                    run.cancel = Some(CancelRequest {
                        rolls_back: false,
                        asked_ms: 0,
                    });
                }
                let position = run.position;
                let (stored, _) = catalog.add_run(thread, *run).await?;
                positions.insert(position, stored.position);
            }
            Row::Events(mut batch) => {
                if let Some(position) = positions.get(&batch.run) {
                    batch.run = *position;
                    catalog.store(thread, batch, None).await?;
                }
            }
            Row::Card(mut card) => {
                card.wake_ms = standing.wake_ms();
                card.expires_ms = None;
                catalog
                    .store(thread, card.with_status(standing.head.status), None)
                    .await?;
            }
        }
    }
    if cut_off.is_some() {
        stop_last_call(catalog, thread, &standing).await?;
    }
    signal::raise(Topic::WORK);
    if standing.wake_ms().is_some() {
        catalog.post(thread).await;
    }
    Ok(())
}
