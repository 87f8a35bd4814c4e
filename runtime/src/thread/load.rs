//! Rebuilds a thread from its records: a snapshot, the writes along one chain of parents, and the notes after them.

use std::{collections::BTreeMap, ops::RangeInclusive, sync::Arc};

use crate::{
    checkpoint::{
        Checkpointer, Head, Read, Record, ThreadId,
        notes::Notes,
        record::{Checkpoint, Entry, Fact, Snapshot, TaskResult, damaged},
    },
    error::{Error, ErrorKind},
    executor::{
        batch::{self, decode_batch, decode_update},
        migrate::{
            fields::{check_fields, no_longer_apply},
            versions::{convert_step, from_earlier},
        },
        recorder::Chain,
    },
    state::{
        GraphState,
        encoding::decode_values,
        ops::{self, Tracked},
        schema::Storage,
        undo::UndoLog,
        version::{Conversion, Upgrade},
    },
};

/// A thread at one checkpoint.
pub(crate) struct Loaded<S> {
    pub(crate) state: Tracked<S>,
    pub(crate) chain: Chain,
    /// Without its writes.
    pub(crate) latest: Checkpoint,
    pub(crate) notes: Notes,
}

impl<S: GraphState> Loaded<S> {
    pub(crate) fn empty() -> Self {
        let latest = Checkpoint { step: -1, ran: Some("START".into()), ..Checkpoint::default() };
        Self { state: Tracked::new(Arc::default()), chain: Chain::default(), latest, notes: Notes::default() }
    }

    /// A copy that shares the state.
    pub(crate) fn share(&self) -> Self {
        let state = Tracked::new(self.state.value.clone());
        Self { state, chain: self.chain, latest: self.latest.clone(), notes: self.notes.clone() }
    }
}

/// The root graph's checkpoints by their records' numbers.
pub(super) type Checkpoints = BTreeMap<u64, Box<Checkpoint>>;

/// Reads one thread as of one head.
pub(super) struct Reader<'a> {
    pub(super) store: &'a dyn Checkpointer,
    pub(super) thread: &'a ThreadId,
    pub(super) head: Head,
}

impl Reader<'_> {
    /// A record that is gone is an error, or loading would quietly skip what it said.
    async fn records(&self, sequences: RangeInclusive<u64>) -> Result<Vec<Record>, Error> {
        let read = Read {
            thread: self.thread.clone(),
            incarnation: self.head.version.incarnation,
            sequences: sequences.clone(),
        };
        let records = self.store.read(&read).await?;
        let mut found = records.iter().map(|record| record.sequence);
        match sequences.into_iter().find(|&sequence| found.next() != Some(sequence)) {
            Some(sequence) => Err(damaged(sequence, "is missing")),
            None => Ok(records),
        }
    }

    pub(super) async fn checkpoints(&self, sequences: RangeInclusive<u64>) -> Result<Checkpoints, Error> {
        let mut checkpoints = Checkpoints::new();
        for record in self.records(sequences).await? {
            if let Entry::Checkpoint(checkpoint) = Entry::decode(&record)?
                && checkpoint.path.is_empty()
            {
                checkpoints.insert(record.sequence, checkpoint);
            }
        }
        Ok(checkpoints)
    }

    pub(super) async fn latest<S: GraphState>(&self) -> Result<Loaded<S>, Error> {
        // A call that claimed a new thread and stored nothing leaves a head without records.
        if self.head.version.sequence == 0 {
            return Ok(Loaded::empty());
        }
        let records = self.records(self.head.base..=self.head.version.sequence).await?;
        let base_bytes = records.first().map_or(0, |record| record.bytes.len() as u64);
        let tail_bytes = records.iter().skip(1).map(|record| record.bytes.len() as u64).sum();
        let (mut checkpoints, mut notes, mut restarted) = (Checkpoints::new(), Notes::default(), None);
        for record in records {
            match Entry::decode(&record)? {
                Entry::Checkpoint(checkpoint) if checkpoint.path.is_empty() => {
                    (notes, restarted) = (Notes::default(), None);
                    checkpoints.insert(record.sequence, checkpoint);
                }
                Entry::Checkpoint(checkpoint) => notes.add_checkpoint(*checkpoint),
                Entry::Note(note) => {
                    if let Fact::Restarted { run } = note.fact {
                        restarted = Some(run);
                    }
                    notes.add_note(*note);
                }
            }
        }
        let id = checkpoints.last_key_value().map_or(self.head.base, |(id, _)| *id);
        let mut loaded = assemble(checkpoints, id, notes)?;
        loaded.latest.run = restarted.unwrap_or(loaded.latest.run);
        Ok(Loaded { chain: Chain { base_bytes, tail_bytes, ..loaded.chain }, ..loaded })
    }

    async fn checkpoint(&self, id: u64) -> Result<Box<Checkpoint>, Error> {
        if (1..self.head.first).contains(&id) {
            let message = format!("checkpoint {id} was pruned; the oldest that it still has is {}", self.head.first);
            return Err(Error::new(ErrorKind::UnknownCheckpoint, message));
        }
        let is_stored = (self.head.first..=self.head.version.sequence).contains(&id);
        let found = if is_stored { self.checkpoints(id..=id).await?.remove(&id) } else { None };
        let unknown = || format!("it has no checkpoint {id}; take the id from a snapshot in its `history`");
        found.ok_or_else(|| Error::new(ErrorKind::UnknownCheckpoint, unknown()))
    }

    /// The checkpoint `id` as it was before its step began.
    pub(super) async fn at<S: GraphState>(&self, id: u64) -> Result<Loaded<S>, Error> {
        assemble(self.back_to_snapshot(id).await?, id, Notes::default())
    }

    async fn back_to_snapshot(&self, id: u64) -> Result<Checkpoints, Error> {
        let checkpoint = self.checkpoint(id).await?;
        let mut checkpoints = match checkpoint.base {
            0 => Checkpoints::new(),
            base => self.checkpoints(base..=id - 1).await?,
        };
        checkpoints.insert(id, checkpoint);
        Ok(checkpoints)
    }

    /// The input that was due at the checkpoint `id`.
    pub(super) async fn input_after<S: GraphState>(&self, id: u64) -> Result<S::Update, Error> {
        let applied = self.checkpoint(id + 1).await?;
        let input = applied.writes.iter().flatten().next().ok_or_else(|| damaged(id + 1, "lacks its input"))?;
        if applied.version == S::SCHEMA.version {
            return decode_update::<S>(&input.update);
        }
        // It converts as the result of a task would.
        let (schema, version, update) = (applied.schema, applied.version, input.update.clone());
        let mut notes = Notes::default();
        notes.task(0).result = Some(TaskResult { schema, version, update, targets: Vec::new(), exits: Vec::new() });
        rebuild_step::<S>(&self.back_to_snapshot(id).await?, id, None, &mut notes)?;
        decode_update::<S>(&notes.task(0).result.take().ok_or_else(|| damaged(id + 1, "lacks its input"))?.update)
    }
}

fn assemble<S: GraphState>(mut checkpoints: Checkpoints, id: u64, mut notes: Notes) -> Result<Loaded<S>, Error> {
    let state = rebuild_step(&checkpoints, id, None, &mut notes)?;
    let latest = checkpoints.remove(&id).ok_or_else(|| damaged(id, "is no checkpoint"))?.into_header();
    let base = if latest.base == 0 { id } else { latest.base };
    Ok(Loaded { state, chain: Chain { id, base, schema: latest.schema, ..Chain::default() }, latest, notes })
}

/// The state at the checkpoint `id`. It goes on from `known`, an earlier state, if that is on the way.
pub(super) fn rebuild<S: GraphState>(
    checkpoints: &Checkpoints,
    id: u64,
    known: Option<(u64, Tracked<S>)>,
) -> Result<Tracked<S>, Error> {
    rebuild_step(checkpoints, id, known, &mut Notes::default())
}

/// [`rebuild`], which also brings the writes in the `notes` of the step after `id` to the version of `S`.
fn rebuild_step<S: GraphState>(
    checkpoints: &Checkpoints,
    id: u64,
    mut known: Option<(u64, Tracked<S>)>,
    notes: &mut Notes,
) -> Result<Tracked<S>, Error> {
    let version = checkpoints.get(&id).ok_or_else(|| damaged(id, "is no checkpoint"))?.version;
    if version != S::SCHEMA.version {
        return from_earlier::<S, _>(Earlier { checkpoints, id, version, notes });
    }
    let (mut chain, mut at) = (Vec::new(), id);
    let mut state = loop {
        if let Some((_, state)) = known.take_if(|(known, _)| *known == at) {
            break state;
        }
        let checkpoint = checkpoints.get(&at).ok_or_else(|| damaged(at, "is no checkpoint"))?;
        if checkpoint.version != version {
            return Err(damaged(id, "builds on another version of the state"));
        }
        if let Some(snapshot) = &checkpoint.snapshot {
            break restore(snapshot)?;
        }
        if checkpoint.parent >= at {
            return Err(damaged(at, "does not follow its parent"));
        }
        chain.push(checkpoint);
        at = checkpoint.parent;
    };
    chain.into_iter().rev().try_for_each(|checkpoint| advance(&mut state, checkpoint))?;
    Ok(state)
}

/// Rebuilds a checkpoint as the version before, and converts it.
struct Earlier<'a> {
    checkpoints: &'a Checkpoints,
    id: u64,
    version: u32,
    notes: &'a mut Notes,
}

impl<New: GraphState> Upgrade<New> for Earlier<'_> {
    type Output = Result<Tracked<New>, Error>;

    fn stored_version(&self) -> u32 {
        self.version
    }

    fn run<Old: GraphState>(self, conversion: &Conversion<Old, New>) -> Self::Output {
        let old = rebuild_step::<Old>(self.checkpoints, self.id, None, self.notes).map_err(|cause| {
            if cause.kind() != ErrorKind::GraphChanged || self.version != Old::SCHEMA.version {
                return cause;
            }
            let message = format!("`{}` must read all that version {} stored", Old::SCHEMA.name, self.version);
            Error::new(ErrorKind::GraphChanged, message).caused_by(cause)
        })?;
        convert_step(conversion, &old.value, self.notes)?;
        conversion.state(Arc::unwrap_or_clone(old.value)).map(|state| Tracked::new(Arc::new(state)))
    }
}

fn restore<S: GraphState>(snapshot: &Snapshot) -> Result<Tracked<S>, Error> {
    check_fields(S::SCHEMA, &snapshot.fields)?;
    let mut state = ops::blank::<S>();
    decode_values(&mut state, &snapshot.values)?;
    Ok(Tracked::new(Arc::new(state)))
}

fn advance<S: GraphState>(state: &mut Tracked<S>, checkpoint: &Checkpoint) -> Result<(), Error> {
    let is_whole = |field: usize| S::SCHEMA.fields[field].storage == Storage::Whole;
    for writes in &checkpoint.writes {
        let mut batch = decode_batch::<S>(writes)?;
        if S::SCHEMA.has_whole {
            batch.iter_mut().for_each(|(_, update)| ops::discard::<S>(update, &is_whole));
        }
        batch::apply(state, batch, &mut UndoLog::new(false), None)
            .map_err(|cause| no_longer_apply(S::SCHEMA, cause))?;
    }
    checkpoint.whole.as_ref().map_or(Ok(()), |whole| decode_values(state.edit(is_whole), whole))
}
