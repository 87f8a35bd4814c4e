//! Follows a run from any process. A follower only reads, so it cannot slow the run.
//!
//! Checkpoints, updates and values are derived from the log. All else comes from the batches that
//! the run has kept. An event's number begins with the record that it belongs to or follows, so the
//! two merge into one order, which is the same for every follower.

use std::{collections::VecDeque, sync::Arc};

use tokio::time::Instant;

use super::{
    Threads,
    load::LogReader,
    outcome::{CallOutcome, own_run, poll_delay},
    rebuild::rebuild,
};
use crate::{
    engine::{
        batch::decode_update,
        event::{Origin, StreamMode, TaskId, kept, sink::QueuedEvent},
        executor::event::ExecutorEvent,
    },
    error::Error,
    state::{GraphState, ops::Tracked},
    storage::{
        catalog::{
            events::{EventBatch, EventId, KeptEvent, StoredOrigin},
            pages::RowPages,
            row::Found,
            run::{Stage, StoredRun},
            tags,
        },
        checkpoint::{Head, Status, ThreadId},
        record::{Checkpoint, Checkpoints, START_NAME, Source, call::RunKind},
        runs::standing::{LogEnd, Standing},
    },
    util::signal::{Listener, Topic},
};

/// How many records are read at once. Each may give a copy of the state.
const PAGE_RECORDS: u64 = 16;
const PAGE_BATCHES: usize = 16;

#[allow(clippy::large_enum_variant, reason = "it is unpacked at once")]
pub(crate) enum Followed<S> {
    Event(EventId, QueuedEvent),
    End(EventId, CallOutcome<S>),
    /// The follower has had the last event before.
    Nothing,
}

/// The thread's head and the run's row.
type Sight = (Option<Head>, Arc<StoredRun>);

pub(crate) struct Follower<S: GraphState> {
    threads: Threads,
    thread: ThreadId,
    run: String,
    /// What its last look saw, until it has read all that there was then.
    sight: Option<Sight>,
    changes: Listener,
    /// Whether it has had to wait, so that what it finds now has only just happened.
    pub(crate) is_live: bool,
    reading: Reading<S>,
}

/// How far a follower has got.
struct Reading<S> {
    modes: StreamMode,
    /// Events up to this one are not for the reader.
    seen: EventId,
    /// The last record whose events have been derived, once the run is known to have begun.
    derived: Option<u64>,
    /// The state at the last checkpoint among those records, with its id.
    state: Option<(u64, Tracked<S>)>,
    /// All kept events up to this one have been read.
    kept_through: EventId,
    /// Whether they are all that there were at the last look.
    has_all_batches: bool,
    /// Kept events that wait for the records before them.
    kept: VecDeque<KeptEvent>,
    ready: VecDeque<(EventId, QueuedEvent)>,
}

impl<S: GraphState> Follower<S> {
    pub(crate) fn new(
        threads: Threads,
        thread: ThreadId,
        run: String,
        modes: StreamMode,
        seen: EventId,
    ) -> Self {
        Self {
            changes: Listener::new(Topic::thread(thread.as_str())),
            threads,
            thread,
            run,
            sight: None,
            is_live: false,
            reading: Reading {
                modes,
                seen,
                derived: None,
                state: None,
                kept_through: seen,
                has_all_batches: false,
                kept: VecDeque::new(),
                ready: VecDeque::new(),
            },
        }
    }

    pub(crate) async fn next(&mut self) -> Result<Followed<S>, Error> {
        let began = Instant::now();
        loop {
            if let Some((id, event)) = self.reading.ready.pop_front() {
                return Ok(Followed::Event(id, event));
            }
            let (head, run) = self.look().await?;
            if let Some(head) = head
                && let Err(error) = self.catch_up(head, &run).await
            {
                // A log that was pruned while it was read looks damaged.
                let now = self.threads.catalog.db.head(&self.thread).await?;
                if now.is_some_and(|now| now.version.incarnation == head.version.incarnation) {
                    return Err(error);
                }
                self.sight = None;
                continue;
            }
            if !self.reading.ready.is_empty() {
                continue;
            }
            if let Stage::Ended { last, .. } = run.stage {
                let id = EventId::last(last.unwrap_or(0));
                if last.is_some() && id <= self.reading.seen {
                    return Ok(Followed::Nothing);
                }
                return Ok(Followed::End(
                    id,
                    self.threads.outcome_at(&self.thread, head, &run).await?,
                ));
            }
            self.is_live = true;
            self.sight = None;
            self.changes.wait(poll_delay(began.elapsed())).await;
        }
    }

    async fn look(&mut self) -> Result<Sight, Error> {
        if let Some(sight) = &self.sight {
            return Ok(sight.clone());
        }
        let db = &*self.threads.catalog.db;
        // The head is read first. If the run is still open after that, no later call's records are
        // among those that the head counts.
        let mut head = db.head(&self.thread).await?;
        let run = Arc::new(
            own_run(&self.threads.catalog, &self.thread, &self.run)
                .await?
                .content,
        );
        if let Stage::Ended { last, .. } = run.stage
            && head.map(|head| head.version.sequence) < last
        {
            head = db.head(&self.thread).await?;
        }
        self.reading.has_all_batches = false;
        Ok(self.sight.insert((head, run)).clone())
    }

    /// Reads on until an event is ready, or there is nothing more for now.
    async fn catch_up(&mut self, head: Head, run: &StoredRun) -> Result<(), Error> {
        let reader = self.threads.reader(&self.thread, head);
        let reading = &mut self.reading;
        let (last, is_at_rest) = match run.stage {
            Stage::Ended {
                last: Some(last), ..
            } => (last, true),
            Stage::Ended { last: None, .. } => return Ok(()),
            // The records may be on their way out.
            _ if run.cancel.is_some_and(|cancel| cancel.rolls_back) => return Ok(()),
            _ => (head.version.sequence, head.status != Status::Running),
        };
        let mut derived = match reading.derived {
            Some(derived) => derived,
            None => {
                let Some(after) = began_after(&reader, run).await? else {
                    return Ok(());
                };
                if !matches!(run.kind, RunKind::Input | RunKind::Replay) {
                    reading.derive_start(&reader, after).await?;
                }
                after.max(reading.seen.record().saturating_sub(1))
            }
        };
        while reading.ready.is_empty() {
            // A record waits until the events that were kept before it are known.
            let mut limit = last;
            let mut has_read_batches = false;
            if run.options.keep != 0 {
                has_read_batches =
                    reading.kept.is_empty() && reading.read_batches(&reader, run).await?;
                match reading.kept.front() {
                    Some(first) => limit = limit.min(EventId(first.number).record()),
                    None if is_at_rest && !has_read_batches => {}
                    None => limit = limit.min(reading.kept_through.record()),
                }
            }
            let through = limit.min(derived + PAGE_RECORDS);
            let has_derived = through > derived;
            if has_derived {
                for (id, checkpoint) in reader.checkpoints(derived + 1..=through).await? {
                    reading
                        .derive(&self.threads, &reader, id, checkpoint)
                        .await?;
                }
                derived = through;
            }
            reading.derived = Some(derived);
            let has_passed_on = reading.pass_on_kept(derived)?;
            if !(has_derived || has_passed_on || has_read_batches) {
                break;
            }
        }
        Ok(())
    }
}

/// The last record before the run's own, if the run has begun.
async fn began_after(reader: &LogReader<'_>, run: &StoredRun) -> Result<Option<u64>, Error> {
    if run.after.is_some() {
        return Ok(run.after);
    }
    let standing = Standing::at(&*reader.catalog.db, reader.thread, reader.head).await?;
    Ok(standing.run_named(&run.id).map(|run| run.after))
}

impl<S: GraphState> Reading<S> {
    fn push(&mut self, id: EventId, event: QueuedEvent) {
        if id > self.seen {
            self.seen = id;
            self.ready.push_back((id, event));
        }
    }

    /// Says whether there were any more.
    async fn read_batches(
        &mut self,
        reader: &LogReader<'_>,
        run: &StoredRun,
    ) -> Result<bool, Error> {
        if self.has_all_batches {
            return Ok(false);
        }
        let pages = RowPages::new([tags::events_of(reader.thread, run.position)], PAGE_BATCHES);
        let mut pages = pages
            .with_bytes()
            .after(Some(&tags::number(self.kept_through.0)));
        let rows = pages.next(&*reader.catalog.db).await?;
        self.has_all_batches = rows.len() < PAGE_BATCHES;
        for row in &rows {
            let batch = Found::<EventBatch>::decode(row)?.content;
            self.kept_through = EventId(batch.through);
            self.kept.extend(batch.events);
        }
        Ok(!rows.is_empty())
    }

    /// Makes ready the kept events that follow no later record than `derived`. Says whether there
    /// were any.
    fn pass_on_kept(&mut self, derived: u64) -> Result<bool, Error> {
        let waiting = self.kept.len();
        while let Some(kept) = self
            .kept
            .pop_front_if(|kept| EventId(kept.number).record() <= derived)
        {
            let id = EventId(kept.number);
            if let Some(event) = kept::restore(kept, self.modes)? {
                self.push(id, event);
            }
        }
        Ok(self.kept.len() < waiting)
    }

    /// Makes ready the values that a resume starts with, unless its first record is a checkpoint.
    async fn derive_start(&mut self, reader: &LogReader<'_>, after: u64) -> Result<(), Error> {
        let first = after + 1;
        let id = EventId::derived(first, 0);
        if !self.modes.contains(StreamMode::VALUES)
            || id <= self.seen
            || !(reader.head.first + 1..=reader.head.version.sequence).contains(&first)
            || !reader.checkpoints(first..=first).await?.is_empty()
        {
            return Ok(());
        }
        let head = LogEnd::head_at(&*reader.catalog.db, reader.thread, reader.head, after).await?;
        let loaded = LogReader { head, ..*reader }.latest::<S>().await?;
        let event = ExecutorEvent::<S>::Values(loaded.state.value.clone());
        self.state = Some((loaded.tip.id, loaded.state));
        self.push(id, QueuedEvent::Graph(Arc::default(), Arc::new(event)));
        Ok(())
    }

    /// Makes ready the events of the checkpoint `id`, in the order of a direct stream.
    async fn derive(
        &mut self,
        threads: &Threads,
        reader: &LogReader<'_>,
        id: u64,
        checkpoint: Box<Checkpoint>,
    ) -> Result<(), Error> {
        let mut events = Vec::new();
        // The writes of another version of the state have no type here. Its values are converted.
        let is_own_version = checkpoint.version == S::SCHEMA.version;
        let writes = checkpoint.writes.last().map_or(&[][..], Vec::as_slice);
        let is_step = checkpoint.source == Source::Loop && is_own_version;
        for (index, write) in writes.iter().enumerate() {
            if self.modes.contains(StreamMode::UPDATES)
                && is_step
                && write.node != START_NAME
                && let Some(node) = threads.graph.tables().find(&write.node)
            {
                let origin = Origin::from_stored(StoredOrigin {
                    nodes: vec![write.node.clone()],
                    task: TaskId::derive(checkpoint.run, checkpoint.step, index).0,
                    step: checkpoint.step,
                    tool_calls: Vec::new(),
                });
                let update = decode_update::<S>(&write.update)?;
                events.push((
                    index,
                    ExecutorEvent::<S>::Update {
                        node,
                        origin,
                        update,
                        is_repeat: false,
                    },
                ));
            }
        }
        let after_writes = writes.len();
        if self.modes.contains(StreamMode::CHECKPOINTS) {
            let Checkpoint { step, source, .. } = *checkpoint;
            events.push((after_writes, ExecutorEvent::Checkpoint { id, step, source }));
        }
        if self.modes.contains(StreamMode::VALUES) {
            let awaits_input = checkpoint.next.input;
            let known = self
                .state
                .take()
                .filter(|(known, _)| is_own_version && *known == checkpoint.parent);
            let checkpoints = match known {
                Some(_) => Checkpoints::from([(id, checkpoint)]),
                None => reader.with_ancestors(id, checkpoint).await?,
            };
            let state = rebuild(&checkpoints, id, known)?;
            if !awaits_input {
                events.push((after_writes + 1, ExecutorEvent::Values(state.value.clone())));
            }
            self.state = Some((id, state));
        }
        for (index, event) in events {
            let event = QueuedEvent::Graph(Arc::default(), Arc::new(event));
            self.push(EventId::derived(id, index as u32), event);
        }
        Ok(())
    }
}
