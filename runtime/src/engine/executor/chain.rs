//! Adds the root graph's checkpoints to a thread's log, and decides when one carries a snapshot.
//!
//! Most checkpoints hold only their step's writes and the number of their parent. Loading starts
//! from the last snapshot, the base, and replays the records after it, the tail.

use std::{mem, sync::Arc};

use crate::{
    error::Error,
    state::{
        GraphState,
        encoding::encode_values,
        ops,
        schema::{Schema, Storage},
    },
    storage::{
        log::writer::LogWriter,
        record::{Checkpoint, StoredField, StoredSnapshot, StoredWrite},
    },
};

/// A snapshot is due when the tail is this many times the size of the base. Snapshots then at most
/// add a constant share to the log, and loading reads at most a constant multiple of the state.
const TAIL_PER_SNAPSHOT: u64 = 2;
/// Keeps a tiny state from being snapshotted every other step.
const MIN_TAIL_BYTES: u64 = 16 << 10;

/// The stored checkpoint that the next one builds on.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ChainTip {
    /// The number of its record, or 0 on a new thread.
    pub(crate) id: u64,
    /// The number of its base's record, or 0 if the next checkpoint must be a snapshot.
    pub(crate) base: u64,
    pub(crate) base_bytes: u64,
    pub(crate) tail_bytes: u64,
    /// The fingerprint of the schema that wrote it.
    pub(crate) schema: u32,
}

impl ChainTip {
    fn needs_snapshot<S: GraphState>(&self, more_bytes: u64) -> bool {
        self.base == 0 || self.schema != S::SCHEMA.fingerprint || self.is_tail_long(more_bytes)
    }

    /// Whether the tail with so many more bytes calls for a snapshot.
    #[inline]
    pub(crate) fn is_tail_long(&self, more_bytes: u64) -> bool {
        self.tail_bytes + more_bytes > TAIL_PER_SNAPSHOT * self.base_bytes + MIN_TAIL_BYTES
    }
}

pub(crate) struct ChainWriter {
    log: Arc<LogWriter>,
    tip: ChainTip,
    /// How much of [`LogWriter::bytes_added`] the tip's tail has counted. Notes reach the log
    /// without passing through here, so the tail is measured there.
    counted: u64,
    /// The latest checkpoint, without its writes.
    latest: Checkpoint,
    /// The fields that are stored as whole values, and were written since the last stored
    /// checkpoint.
    rewritten: Vec<usize>,
    /// Under `Durability::Exit`, the writes since the last stored checkpoint, and their size.
    postponed: Option<(Vec<Vec<StoredWrite>>, u64)>,
}

impl ChainWriter {
    pub(crate) fn new(log: Arc<LogWriter>, tip: ChainTip, latest: Checkpoint) -> Self {
        Self {
            log,
            tip,
            counted: 0,
            latest,
            rewritten: Vec::new(),
            postponed: None,
        }
    }

    pub(super) fn latest(&self) -> &Checkpoint {
        &self.latest
    }

    pub(super) fn latest_id(&self) -> u64 {
        self.tip.id
    }

    /// Takes what the thread's next call needs to go on from here.
    pub(super) fn finish(&mut self) -> (ChainTip, Checkpoint) {
        self.count_tail();
        (self.tip, mem::take(&mut self.latest))
    }

    #[inline]
    fn count_tail(&mut self) {
        let added = self.log.bytes_added();
        self.tip.tail_bytes += added.saturating_sub(self.counted);
        self.counted = added;
    }

    /// Remembers which of the fields that are stored whole `update` writes.
    pub(super) fn mark_rewritten<S: GraphState>(&mut self, update: &S::Update) {
        ops::written::<S>(update, &mut |field, _| {
            if S::SCHEMA.fields[field].storage == Storage::Whole && !self.rewritten.contains(&field)
            {
                self.rewritten.push(field);
            }
        });
    }

    /// Completes `checkpoint` with its place in the chain and the values that it needs, and encodes
    /// it. This is apart from [`Self::append`] because it runs the user's code, and so must hold no
    /// lock.
    pub(super) fn encode<S: GraphState>(
        &mut self,
        checkpoint: &mut Checkpoint,
        state: &S,
    ) -> Result<Vec<u8>, Error> {
        self.count_tail();
        checkpoint.parent = self.tip.id;
        if self.tip.needs_snapshot::<S>(0) {
            checkpoint.base = 0;
            checkpoint.snapshot = Some(snapshot(state)?);
        } else {
            checkpoint.base = self.tip.base;
            if !self.rewritten.is_empty() {
                checkpoint.whole = Some(encode_values(state, &|field| {
                    self.rewritten.contains(&field)
                })?);
            }
        }
        checkpoint.encode()
    }

    /// Queues the `record` that [`Self::encode`] made of `checkpoint`, which becomes the latest.
    ///
    /// The caller gets the previous latest in its place, with `checkpoint`'s writes, to reuse their
    /// memory.
    pub(super) fn append(&mut self, checkpoint: &mut Checkpoint, record: Vec<u8>) {
        let bytes = record.len() as u64;
        let is_finished = checkpoint.next.tasks.is_empty();
        let id = self
            .log
            .append_checkpoint(record, checkpoint.base, is_finished);
        self.tip.id = id;
        if checkpoint.base == 0 {
            self.tip = ChainTip {
                id,
                base: id,
                base_bytes: bytes,
                tail_bytes: 0,
                schema: checkpoint.schema,
            };
            self.counted = self.log.bytes_added();
        }
        self.rewritten.clear();
        checkpoint.whole = None;
        checkpoint.snapshot = None;
        mem::swap(&mut self.latest, checkpoint);
        mem::swap(&mut self.latest.writes, &mut checkpoint.writes);
    }

    /// Postpones `checkpoint` until the call ends, to be merged with those after it.
    pub(super) fn postpone<S: GraphState>(&mut self, mut checkpoint: Checkpoint) {
        self.log.postpone();
        let (batches, bytes) = self.postponed.get_or_insert_default();
        // Once a snapshot is certain the writes are not needed, so a long run keeps none.
        if self.tip.needs_snapshot::<S>(*bytes) {
            self.tip.base = 0;
            batches.clear();
        }
        for write in checkpoint.writes.iter().flatten() {
            *bytes += (write.node.len() + write.update.0.len()) as u64;
        }
        batches.append(&mut checkpoint.writes);
        self.latest = checkpoint;
    }

    /// Queues the checkpoint that was postponed, and says whether there was one.
    pub(super) fn queue_postponed<S: GraphState>(&mut self, state: &S) -> Result<bool, Error> {
        let Some((writes, _)) = self.postponed.take() else {
            return Ok(false);
        };
        let mut checkpoint = mem::take(&mut self.latest);
        checkpoint.writes = writes;
        let record = self.encode(&mut checkpoint, state)?;
        self.append(&mut checkpoint, record);
        Ok(true)
    }
}

pub(crate) fn snapshot<S: GraphState>(state: &S) -> Result<StoredSnapshot, Error> {
    Ok(StoredSnapshot {
        fields: stored_fields(S::SCHEMA),
        values: encode_values(state, &|_| true)?,
    })
}

pub(crate) fn stored_fields(schema: &Schema) -> Vec<StoredField> {
    let stored = schema
        .fields
        .iter()
        .filter(|field| field.storage != Storage::Transient);
    let fields = stored.map(|field| StoredField {
        name: field.stored_name.into(),
        reducer: field.reducer.into(),
        replayed: field.storage == Storage::Replayed,
    });
    fields.collect()
}
