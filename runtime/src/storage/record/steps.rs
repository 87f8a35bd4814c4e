//! The steps that a subgraph has finished, as its parent's journal keeps them.

use std::{
    any::Any,
    fmt,
    sync::{Arc, Mutex},
};

use super::Checkpoint;
use crate::util::{codec::Blob, sync::lock};

/// About what a checkpoint takes in memory without its writes.
const CHECKPOINT_BYTES: usize = 512;
/// Keeps small writes from being merged at every step.
const MIN_TAIL_BYTES: usize = 4 << 10;

/// A subgraph's checkpoints, of which the first holds its input. A long run of them is merged into
/// one, so that they take memory by what the subgraph has written and not by how often.
#[derive(Clone, Debug, Default)]
pub(crate) struct Steps {
    /// Views of the thread share these.
    checkpoints: Arc<Vec<Checkpoint>>,
    merged_bytes: usize,
    /// The bytes of those that were added since the last merge.
    tail_bytes: usize,
    paused: Option<Paused>,
}

/// What the checkpoints lead to, in the subgraph's own types. It can be taken once.
#[derive(Clone)]
struct Paused(Arc<Mutex<Option<Box<dyn Any + Send>>>>);

impl fmt::Debug for Paused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Paused").finish_non_exhaustive()
    }
}

impl Steps {
    pub(crate) fn checkpoints(&self) -> &[Checkpoint] {
        &self.checkpoints
    }

    pub(crate) fn checkpoints_mut(&mut self) -> &mut [Checkpoint] {
        Arc::make_mut(&mut self.checkpoints).as_mut_slice()
    }

    pub(super) fn push(&mut self, checkpoint: Checkpoint) {
        let writes = checkpoint.writes.iter().flatten();
        self.tail_bytes +=
            CHECKPOINT_BYTES + writes.map(|write| write.update.0.len()).sum::<usize>();
        self.paused = None;
        Arc::make_mut(&mut self.checkpoints).push(checkpoint);
    }

    /// Says whether a merge is due, and if so counts it as done. Merges then cost a constant share
    /// of the writes.
    pub(crate) fn begin_merge(&mut self) -> bool {
        let is_due = self.tail_bytes > 2 * self.merged_bytes + MIN_TAIL_BYTES;
        if is_due {
            self.merged_bytes += self.tail_bytes;
            self.tail_bytes = 0;
        }
        is_due
    }

    /// Has the latest checkpoint stand for all after the first. `all` is what they wrote together,
    /// and `nothing` an update that writes nothing.
    pub(crate) fn merge(&mut self, all: Blob, nothing: &Blob) {
        let [first, .., latest] = &self.checkpoints[..] else {
            return;
        };
        let Some(mut batch) = latest
            .writes
            .last()
            .filter(|batch| !batch.is_empty())
            .cloned()
        else {
            return;
        };
        // The batch keeps its length, because its names say which nodes ran last.
        for write in &mut batch {
            write.update = nothing.clone();
        }
        self.merged_bytes = all.0.len();
        batch[0].update = all;
        let merged = Checkpoint {
            writes: vec![batch],
            ..latest.header()
        };
        self.checkpoints = Arc::new(vec![first.clone(), merged]);
    }

    /// Keeps what a paused run has made of the checkpoints, so that its resume need not replay them.
    pub(crate) fn keep_paused(&mut self, run: Box<dyn Any + Send>) {
        self.paused = Some(Paused(Arc::new(Mutex::new(Some(run)))));
    }

    pub(crate) fn take_paused(&mut self) -> Option<Box<dyn Any + Send>> {
        lock(&self.paused.take()?.0).take()
    }
}
