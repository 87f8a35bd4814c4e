//! What pruning and importing need to put a new log together.

use super::{
    Head, Replace, Status, ThreadId, Version,
    record::{Checkpoint, Entry},
};
use crate::id::random;

impl Replace {
    /// Stores `head` under a new incarnation, which no cache and no runner of the old log matches.
    pub(crate) fn new(thread: ThreadId, expected: Option<Version>, head: Head, records: Vec<Vec<u8>>) -> Self {
        let version = Version { incarnation: random() >> 1, epoch: random() >> 1, ..head.version };
        let status = if head.status == Status::Abandoned { Status::Running } else { head.status };
        Self { thread, expected, head: Head { version, status, ..head }, records }
    }
}

impl Entry {
    pub(crate) fn into_root_checkpoint(self) -> Option<Checkpoint> {
        match self {
            Self::Checkpoint(checkpoint) if checkpoint.path.is_empty() => Some(*checkpoint),
            _ => None,
        }
    }
}
