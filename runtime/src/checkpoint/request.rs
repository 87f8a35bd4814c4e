//! The arguments and results of a [`Checkpointer`](super::Checkpointer)'s methods.

use std::{ops::RangeInclusive, time::Duration};

use super::{Head, Status, ThreadId, Version};

/// One entry of a thread's log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub(crate) sequence: u64,
    pub(crate) bytes: Vec<u8>,
}

impl Record {
    /// A record as it was stored.
    pub fn new(sequence: u64, bytes: Vec<u8>) -> Self {
        Self { sequence, bytes }
    }

    /// Its number in the log.
    pub fn sequence(&self) -> u64 {
        self.sequence
    }

    /// Its content.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

/// Asks for a range of a thread's records, in ascending order.
#[derive(Clone, Debug)]
pub struct Read {
    pub(crate) thread: ThreadId,
    pub(crate) incarnation: u64,
    pub(crate) sequences: RangeInclusive<u64>,
}

impl Read {
    /// The thread.
    pub fn thread(&self) -> &ThreadId {
        &self.thread
    }

    /// If the thread now has another incarnation, or none, the result is empty.
    pub fn incarnation(&self) -> u64 {
        self.incarnation
    }

    /// The numbers of the records.
    pub fn sequences(&self) -> RangeInclusive<u64> {
        self.sequences.clone()
    }

    /// The first number that the answer `records` lacks.
    pub(crate) fn first_missing(&self, records: &[Record]) -> Option<u64> {
        let mut found = records.iter().map(|record| record.sequence);
        self.sequences().find(|&sequence| found.next() != Some(sequence))
    }
}

/// Records to append and the head to leave, if the head is still the expected one.
#[derive(Clone, Debug)]
pub struct Commit {
    pub(crate) thread: ThreadId,
    pub(crate) expected: Option<Version>,
    pub(crate) version: Version,
    pub(crate) base: u64,
    pub(crate) status: Status,
    pub(crate) lease: Duration,
    pub(crate) records: Vec<Vec<u8>>,
}

impl Commit {
    /// The thread.
    pub fn thread(&self) -> &ThreadId {
        &self.thread
    }

    /// The version that the head must have. `None` creates the thread.
    pub fn expected(&self) -> Option<Version> {
        self.expected
    }

    /// The head's new version.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The head's new base.
    pub fn base(&self) -> u64 {
        self.base
    }

    /// The head's new status.
    pub fn status(&self) -> Status {
        self.status
    }

    /// How long from now, by the store's clock, a [`Status::Running`] holds.
    pub fn lease(&self) -> Duration {
        self.lease
    }

    /// The records with their numbers, which follow the expected version's without a gap. There may be none.
    pub fn records(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let first = self.expected.map_or(0, |version| version.sequence) + 1;
        (first..).zip(self.records.iter().map(Vec::as_slice))
    }

    /// The whole rule of a commit. Given the head's version, `None` means write and answer [`Committed::Stored`].
    /// Otherwise write nothing and give this answer: a repeat of a stored commit succeeds, anything else conflicts.
    pub fn outcome_without_writing(&self, current: Option<Version>) -> Option<Committed> {
        outcome_without_writing(current, self.expected, self.version)
    }
}

/// A whole log and head to put in place of a thread's own, if its head is still the expected one. Pruning and
/// importing write this way.
#[derive(Clone, Debug)]
pub struct Replace {
    pub(crate) thread: ThreadId,
    pub(crate) expected: Option<Version>,
    pub(crate) head: Head,
    pub(crate) records: Vec<Vec<u8>>,
}

impl Replace {
    /// The thread.
    pub fn thread(&self) -> &ThreadId {
        &self.thread
    }

    /// The version that the head must have. `None` creates the thread.
    pub fn expected(&self) -> Option<Version> {
        self.expected
    }

    /// The head to store as it is, its time included, with a lease that has lapsed. Its incarnation is new, and its
    /// status is never [`Status::Abandoned`], which a [`Status::Running`] then reads as.
    pub fn head(&self) -> Head {
        self.head
    }

    /// All the records of the new log with their numbers, from the head's first to its sequence.
    pub fn records(&self) -> impl Iterator<Item = (u64, &[u8])> {
        (self.head.first..).zip(self.records.iter().map(Vec::as_slice))
    }

    /// As [`Commit::outcome_without_writing`].
    pub fn outcome_without_writing(&self, current: Option<Version>) -> Option<Committed> {
        outcome_without_writing(current, self.expected, self.head.version)
    }
}

fn outcome_without_writing(current: Option<Version>, expected: Option<Version>, new: Version) -> Option<Committed> {
    match current {
        _ if current == expected => None,
        Some(version) if version == new => Some(Committed::Stored),
        _ => Some(Committed::Conflict),
    }
}

/// How a [`Commit`] or a [`Replace`] ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Committed {
    /// It is in the store.
    Stored,
    /// The head had moved, and nothing was written.
    Conflict,
}

/// Asks for a page of threads.
#[derive(Clone, Debug, Default)]
pub struct List {
    pub(crate) status: Option<Status>,
    pub(crate) after: Option<ThreadId>,
    pub(crate) limit: Option<usize>,
}

impl List {
    /// Only threads whose head reads as this.
    pub fn status(&self) -> Option<Status> {
        self.status
    }

    /// Only threads with a greater id.
    pub fn after(&self) -> Option<&ThreadId> {
        self.after.as_ref()
    }

    /// At most so many.
    pub fn limit(&self) -> Option<usize> {
        self.limit
    }
}

/// Asks to remove a thread.
#[derive(Clone, Debug)]
pub struct Delete {
    pub(crate) thread: ThreadId,
    pub(crate) expected: Option<Version>,
}

impl Delete {
    /// The thread.
    pub fn thread(&self) -> &ThreadId {
        &self.thread
    }

    /// Only if its head still has this version. With `None`, whatever it has.
    pub fn expected(&self) -> Option<Version> {
        self.expected
    }
}
