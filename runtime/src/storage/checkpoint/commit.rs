//! The two writes of records, each a compare-and-swap on a thread's head.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::{Head, Status, StoredHead, ThreadId, Version};
use crate::{error::Error, util::id::random_63_bits};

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
    /// A commit by someone who is no runner, which follows `head` or creates the thread. It has an
    /// epoch of its own, so it fences off whoever has read that head.
    pub(crate) fn after(thread: &ThreadId, head: Option<Head>, records: Vec<Vec<u8>>) -> Self {
        let expected = head.map(|head| head.version);
        Self {
            thread: thread.clone(),
            expected,
            version: Version {
                incarnation: expected.map_or_else(random_63_bits, |version| version.incarnation),
                epoch: random_63_bits(),
                sequence: expected.map_or(0, |version| version.sequence) + records.len() as u64,
            },
            base: head.map_or(0, |head| head.base),
            status: Status::Done,
            lease: Duration::ZERO,
            records,
        }
    }

    /// Makes this a commit that frees its thread and leaves it in `status`.
    pub(crate) fn leaving(mut self, status: Status) -> Self {
        self.status = status;
        // That status is stored as a claim whose lease has ended. The claim is nobody's, so a
        // renewal that is still on its way cannot extend it.
        if status == Status::Abandoned {
            self.status = Status::Running;
            self.lease = Duration::ZERO;
            self.version.epoch = random_63_bits();
        }
        self
    }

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

    /// How long from now, by the database's clock, a [`Status::Running`] holds.
    pub fn lease(&self) -> Duration {
        self.lease
    }

    /// The head to store in place of `current`, given the time by the database's clock.
    pub fn head(&self, current: Option<StoredHead>, now: SystemTime) -> StoredHead {
        let Self {
            version,
            base,
            status,
            lease,
            ..
        } = *self;
        let first = current.map_or(1, |head| head.first);
        StoredHead {
            version,
            first,
            base,
            status,
            updated_at: now,
            lease_ends_at: now + lease,
        }
    }

    /// The records with their numbers, which follow the expected version's without a gap. There may
    /// be none.
    pub fn records(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let first = self.expected.map_or(0, |version| version.sequence) + 1;
        (first..).zip(self.records.iter().map(Vec::as_slice))
    }

    /// The same commit with other bytes in each record, for a wrapper that compresses or encrypts
    /// them.
    ///
    /// # Errors
    /// The first error of `change`, which gets each record's number and bytes.
    pub fn map_records(
        &self,
        mut change: impl FnMut(u64, &[u8]) -> Result<Vec<u8>, Error>,
    ) -> Result<Self, Error> {
        let records = self
            .records()
            .map(|(sequence, bytes)| change(sequence, bytes))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            thread: self.thread.clone(),
            records,
            ..*self
        })
    }

    /// The whole rule of a commit. Given the head's version, `None` means write and answer
    /// [`Committed::Stored`]. Otherwise write nothing and give this answer: a repeat of a stored
    /// commit succeeds, anything else conflicts.
    pub fn outcome_without_writing(&self, current: Option<Version>) -> Option<Committed> {
        outcome_without_writing(current, self.expected, self.version)
    }
}

/// A whole log and head to put in place of a thread's own, if its head is still the expected one.
/// Pruning and importing write this way.
#[derive(Clone, Debug)]
pub struct Replace {
    pub(crate) thread: ThreadId,
    pub(crate) expected: Option<Version>,
    pub(crate) head: Head,
    pub(crate) records: Vec<Vec<u8>>,
}

impl Replace {
    /// Stores `head` under a new incarnation, which no cache and no runner of the old log matches.
    pub(crate) fn new(
        thread: ThreadId,
        expected: Option<Version>,
        head: Head,
        records: Vec<Vec<u8>>,
    ) -> Self {
        let version = Version {
            incarnation: random_63_bits(),
            epoch: random_63_bits(),
            ..head.version
        };
        let status = if head.status == Status::Abandoned {
            Status::Running
        } else {
            head.status
        };
        Self {
            thread,
            expected,
            head: Head {
                version,
                status,
                ..head
            },
            records,
        }
    }

    /// The thread.
    pub fn thread(&self) -> &ThreadId {
        &self.thread
    }

    /// The version that the head must have. `None` creates the thread.
    pub fn expected(&self) -> Option<Version> {
        self.expected
    }

    /// The head to store as it is, its times included. Its incarnation is new, and its lease has
    /// ended.
    pub fn head(&self) -> StoredHead {
        let Head {
            version,
            first,
            base,
            status,
            updated_at,
        } = self.head;
        StoredHead {
            version,
            first,
            base,
            status,
            updated_at,
            lease_ends_at: UNIX_EPOCH,
        }
    }

    /// All the records of the new log with their numbers, from the head's first to its sequence.
    pub fn records(&self) -> impl Iterator<Item = (u64, &[u8])> {
        (self.head.first..).zip(self.records.iter().map(Vec::as_slice))
    }

    /// As [`Commit::map_records`].
    ///
    /// # Errors
    /// The first error of `change`.
    pub fn map_records(
        &self,
        mut change: impl FnMut(u64, &[u8]) -> Result<Vec<u8>, Error>,
    ) -> Result<Self, Error> {
        let records = self
            .records()
            .map(|(sequence, bytes)| change(sequence, bytes))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            thread: self.thread.clone(),
            records,
            ..*self
        })
    }

    /// As [`Commit::outcome_without_writing`].
    pub fn outcome_without_writing(&self, current: Option<Version>) -> Option<Committed> {
        outcome_without_writing(current, self.expected, self.head.version)
    }
}

fn outcome_without_writing(
    current: Option<Version>,
    expected: Option<Version>,
    new: Version,
) -> Option<Committed> {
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
    /// It is in the database.
    Stored,
    /// The head had moved, and nothing was written.
    Conflict,
}
