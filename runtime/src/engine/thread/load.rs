//! Reads a thread from its records: the state at a checkpoint, and the journal of the step after
//! it.

use std::{ops::RangeInclusive, sync::Arc};

use super::rebuild::{quick_replay, rebuild_step};
use crate::{
    engine::{batch::decode_update, executor::chain::ChainTip},
    error::{Error, ErrorKind},
    state::{GraphState, ops::Tracked},
    storage::{
        catalog::Catalog,
        checkpoint::{Head, Read, Record, ThreadId, Version, first_missing},
        record::{
            Checkpoint, Checkpoints, DecodedRecord, Fact, START_NAME, TaskResult, call::CallHeader,
            damaged, journal::Journal,
        },
    },
    util::{cloned::cloned, future::BoxFuture},
};

/// A thread at one checkpoint.
pub(crate) struct LoadedThread<S> {
    pub(crate) state: Tracked<S>,
    pub(crate) tip: ChainTip,
    /// The checkpoint itself, without its writes.
    pub(crate) latest: Checkpoint,
    pub(crate) journal: Journal,
}

impl<S: GraphState> LoadedThread<S> {
    pub(crate) fn empty() -> Self {
        let latest = Checkpoint {
            step: -1,
            ran: Some(START_NAME.into()),
            ..Checkpoint::default()
        };
        Self {
            state: Tracked::new(Arc::default()),
            tip: ChainTip::default(),
            latest,
            journal: Journal::default(),
        }
    }

    /// A copy that shares the state.
    pub(crate) fn share(&self) -> Self {
        let state = Tracked::new(self.state.value.clone());
        Self {
            state,
            tip: self.tip,
            latest: cloned(&self.latest),
            journal: cloned(&self.journal),
        }
    }
}

/// Reads one thread as of one head.
pub(super) struct LogReader<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) thread: &'a ThreadId,
    pub(super) head: Head,
}

impl LogReader<'_> {
    /// A record that is gone is an error, or loading would quietly skip what it said.
    pub(super) fn records(
        &self,
        sequences: RangeInclusive<u64>,
    ) -> BoxFuture<'_, Result<Vec<Record>, Error>> {
        Box::pin(async move {
            let read = Read {
                thread: self.thread.clone(),
                incarnation: self.head.version.incarnation,
                sequences,
            };
            let records = self.catalog.db.read(&read).await?;
            match first_missing(read.sequences(), &records) {
                Some(sequence) => Err(damaged(sequence, "is missing")),
                None => Ok(records),
            }
        })
    }

    pub(super) async fn checkpoints(
        &self,
        sequences: RangeInclusive<u64>,
    ) -> Result<Checkpoints, Error> {
        let mut checkpoints = Checkpoints::new();
        for record in self.records(sequences).await? {
            if let Some(checkpoint) = DecodedRecord::decode(&record)?.into_root_checkpoint() {
                checkpoints.insert(record.sequence, checkpoint);
            }
        }
        Ok(checkpoints)
    }

    /// The newest checkpoint, with the journal of the step after it.
    pub(super) async fn latest<S: GraphState>(&self) -> Result<LoadedThread<S>, Error> {
        // A call that claimed a new thread and stored nothing leaves a head without records.
        if self.head.version.sequence == 0 {
            return Ok(LoadedThread::empty());
        }
        let records = self
            .records(self.head.base..=self.head.version.sequence)
            .await?;
        let size = |record: &Record| record.bytes.len() as u64;
        let base_bytes = records.first().map_or(0, size);
        let tail_bytes = records.iter().skip(1).map(size).sum();

        // If `quick_replay` gets to the newest checkpoint, only that and the records after it are
        // decoded.
        let known = quick_replay::<S>(&records);
        let mut loaded = self.fold(records, known)?;
        loaded.tip.base_bytes = base_bytes;
        loaded.tip.tail_bytes = tail_bytes;
        Ok(loaded)
    }

    /// [`latest`](Self::latest), given the thread as it stood at an earlier `version`. If the log has
    /// only grown since, this reads just the new records and the step before them.
    pub(super) async fn latest_since<S: GraphState>(
        &self,
        version: Version,
        earlier: LoadedThread<S>,
    ) -> Result<LoadedThread<S>, Error> {
        let LoadedThread { mut state, tip, .. } = earlier;
        let has_only_grown = version.incarnation == self.head.version.incarnation
            && version.sequence <= self.head.version.sequence;
        // A state that was converted is not the one that later steps of its own version build on.
        let builds_on_state = tip.base != 0
            && tip.base == self.head.base
            && earlier.latest.version == S::SCHEMA.version;
        if !has_only_grown || !builds_on_state {
            return self.latest().await;
        }
        let records = self.records(tip.id..=self.head.version.sequence).await?;
        let added = records
            .iter()
            .filter(|record| record.sequence > version.sequence);
        let added_bytes: u64 = added.map(|record| record.bytes.len() as u64).sum();
        state.reset_transient();
        // The newest checkpoint may be on a branch from further back.
        let Ok(mut loaded) = self.fold(records, Some((tip.id, state))) else {
            return self.latest().await;
        };
        loaded.tip.base_bytes = tip.base_bytes;
        loaded.tip.tail_bytes = tip.tail_bytes + added_bytes;
        Ok(loaded)
    }

    /// The thread after the log's last `records`. `known` is the state at one of their checkpoints.
    fn fold<S: GraphState>(
        &self,
        records: Vec<Record>,
        known: Option<(u64, Tracked<S>)>,
    ) -> Result<LoadedThread<S>, Error> {
        let first_needed = known.as_ref().map_or(0, |(id, _)| *id);
        let (checkpoints, id, journal) = self.decode_from(records, first_needed)?;
        assemble(checkpoints, id, known, journal)
    }

    /// The checkpoints from the record `first_needed` on, the id of the newest, and the journal of
    /// the step after it.
    fn decode_from(
        &self,
        records: Vec<Record>,
        first_needed: u64,
    ) -> Result<(Checkpoints, u64, Journal), Error> {
        let mut checkpoints = Checkpoints::new();
        let mut journal = Journal::default();
        let mut restarted_as = None;
        for record in records
            .into_iter()
            .filter(|record| record.sequence >= first_needed)
        {
            match DecodedRecord::decode(&record)? {
                DecodedRecord::Checkpoint(checkpoint) if checkpoint.path.is_empty() => {
                    journal = Journal::default();
                    restarted_as = None;
                    checkpoints.insert(record.sequence, checkpoint);
                }
                DecodedRecord::Checkpoint(checkpoint) => journal.add_checkpoint(*checkpoint),
                DecodedRecord::Note(note) => {
                    if let Fact::Restarted { run } = note.fact {
                        restarted_as = Some(run);
                    }
                    journal.add_note(*note);
                }
            }
        }

        let id = checkpoints
            .last_key_value()
            .map_or(self.head.base, |(id, _)| *id);
        if let Some(latest) = checkpoints.get_mut(&id) {
            self.check_owner(journal.call_metadata(latest))?;
            latest.run = restarted_as.unwrap_or(latest.run);
        }
        Ok((checkpoints, id, journal))
    }

    /// Refuses the thread if the call with this stored metadata was another app's. That comes before
    /// its state is read, which would fail with a less helpful error.
    pub(super) fn check_owner(&self, metadata: Option<&str>) -> Result<(), Error> {
        self.catalog
            .check_owner(CallHeader::read(metadata).name.as_deref())
    }

    pub(super) fn checkpoint(&self, id: u64) -> BoxFuture<'_, Result<Box<Checkpoint>, Error>> {
        Box::pin(async move {
            if (1..self.head.first).contains(&id) {
                let message = format!(
                    "checkpoint {id} was pruned; the oldest that it still has is {}",
                    self.head.first
                );
                return Err(Error::new(ErrorKind::UnknownCheckpoint, message));
            }
            if (self.head.first..=self.head.version.sequence).contains(&id)
                && let Some(checkpoint) = self.checkpoints(id..=id).await?.remove(&id)
            {
                return Ok(checkpoint);
            }
            let message =
                format!("it has no checkpoint {id}; take the id from a snapshot in its `history`");
            Err(Error::new(ErrorKind::UnknownCheckpoint, message))
        })
    }

    /// The checkpoint `id` as it was before its step began.
    pub(super) async fn at<S: GraphState>(&self, id: u64) -> Result<LoadedThread<S>, Error> {
        let checkpoints = self.back_to_snapshot(id).await?;
        assemble(checkpoints, id, None, Journal::default())
    }

    async fn back_to_snapshot(&self, id: u64) -> Result<Checkpoints, Error> {
        self.with_ancestors(id, self.checkpoint(id).await?).await
    }

    /// All that the state at `checkpoint` is built from.
    pub(super) fn with_ancestors(
        &self,
        id: u64,
        checkpoint: Box<Checkpoint>,
    ) -> BoxFuture<'_, Result<Checkpoints, Error>> {
        Box::pin(async move {
            self.check_owner(checkpoint.metadata.as_deref())?;
            let mut checkpoints = match checkpoint.base {
                0 => Checkpoints::new(),
                base => self.checkpoints(base..=id - 1).await?,
            };
            checkpoints.insert(id, checkpoint);
            Ok(checkpoints)
        })
    }

    /// The input that was due at the checkpoint `id`.
    pub(super) async fn input_after<S: GraphState>(&self, id: u64) -> Result<S::Update, Error> {
        let applied = self.checkpoint(id + 1).await?;
        let lacks_input = || damaged(id + 1, "lacks its input");
        let mut writes = applied.writes.iter().flatten();
        let input = writes.next().ok_or_else(lacks_input)?;
        if applied.version == S::SCHEMA.version {
            return decode_update::<S>(&input.update);
        }
        // Input of an earlier version is converted as the result of a task would be.
        let mut journal = Journal::default();
        journal.task(0).result = Some(TaskResult {
            schema: applied.schema,
            version: applied.version,
            update: input.update.clone(),
            targets: Vec::new(),
            exits: Vec::new(),
            routed: false,
        });
        let checkpoints = self.back_to_snapshot(id).await?;
        rebuild_step::<S>(&checkpoints, id, None, &mut journal)?;
        let converted = journal.task(0).result.take().ok_or_else(lacks_input)?;
        decode_update::<S>(&converted.update)
    }
}

fn assemble<S: GraphState>(
    checkpoints: Checkpoints,
    id: u64,
    known: Option<(u64, Tracked<S>)>,
    mut journal: Journal,
) -> Result<LoadedThread<S>, Error> {
    let state = rebuild_step(&checkpoints, id, known, &mut journal)?;
    let (tip, latest) = into_tip(checkpoints, id)?;
    Ok(LoadedThread {
        state,
        tip,
        latest,
        journal,
    })
}

/// The checkpoint `id` without its writes, and its place in the chain.
fn into_tip(mut checkpoints: Checkpoints, id: u64) -> Result<(ChainTip, Checkpoint), Error> {
    let latest = checkpoints
        .remove(&id)
        .ok_or_else(|| damaged(id, "is no checkpoint"))?
        .into_header();
    let tip = ChainTip {
        id,
        base: if latest.base == 0 { id } else { latest.base },
        schema: latest.schema,
        ..ChainTip::default()
    };
    Ok((tip, latest))
}
