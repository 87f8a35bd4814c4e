//! A thread's id and head.

use std::{fmt, sync::Arc, time::SystemTime};

use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, ErrorKind},
    limits::MAX_THREAD_ID_BYTES,
};

/// A thread's id: any text of 1 to [`MAX_THREAD_ID_BYTES`] bytes. Ids are equal only if their bytes are.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadId(Arc<str>);

impl ThreadId {
    /// Checks the length of `id`.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidThreadId`] if it is empty or too long.
    pub fn new(id: &str) -> Result<Self, Error> {
        let message = match id.len() {
            0 => "the thread id is empty; name the conversation, for instance by its user's id".to_owned(),
            1..=MAX_THREAD_ID_BYTES => return Ok(Self(id.into())),
            len => format!(
                "the thread id has {len} bytes and the limit is {MAX_THREAD_ID_BYTES}; use a shorter id or a hash"
            ),
        };
        Err(Error::new(ErrorKind::InvalidThreadId, message))
    }

    /// The id as it was given.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ThreadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What a commit compares and swaps. All three numbers fit an `i64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Version {
    pub(crate) incarnation: u64,
    pub(crate) epoch: u64,
    pub(crate) sequence: u64,
}

impl Version {
    /// A version as it was stored.
    pub fn new(incarnation: u64, epoch: u64, sequence: u64) -> Self {
        Self { incarnation, epoch, sequence }
    }

    /// Tells this log from a deleted or replaced one with the same id.
    pub fn incarnation(&self) -> u64 {
        self.incarnation
    }

    /// Names the call that claimed the thread last. It is random, so two calls that race never share it.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// The number of the last record, or 0.
    pub fn sequence(&self) -> u64 {
        self.sequence
    }
}

/// Where a thread stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// Its last run finished.
    Done,
    /// A call is running on it.
    Running,
    /// It waits for the answer to a question.
    Waiting,
    /// It has steps left and asks nothing: after a breakpoint, a stop, a cancellation or an update.
    Paused,
    /// Its last call failed. It can be resumed.
    Failed,
    /// It is stored as running, but its runner stopped renewing its lease. It can be resumed.
    Abandoned,
}

impl Status {
    pub(crate) const ALL: [Self; 6] =
        [Self::Done, Self::Running, Self::Waiting, Self::Paused, Self::Failed, Self::Abandoned];

    /// The word to store and to show.
    pub fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Paused => "paused",
            Self::Failed => "failed",
            Self::Abandoned => "abandoned",
        }
    }

    /// The status with this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|status| status.name() == name)
    }

    /// What a stored status reads as, given whether the lease has run out.
    #[must_use]
    pub fn given_lease(self, lapsed: bool) -> Self {
        if self == Self::Running && lapsed { Self::Abandoned } else { self }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What the last commit to a thread left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    pub(crate) version: Version,
    pub(crate) first: u64,
    pub(crate) base: u64,
    pub(crate) status: Status,
    pub(crate) updated_at: SystemTime,
}

impl Head {
    /// A head as it was stored.
    pub fn new(version: Version, first: u64, base: u64, status: Status, updated_at: SystemTime) -> Self {
        Self { version, first, base, status, updated_at }
    }

    /// What the next commit must expect.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The number of the oldest record. It is 1 for a thread that a commit created, and only a
    /// [`Replace`](super::Replace) changes it.
    pub fn first(&self) -> u64 {
        self.first
    }

    /// The record that loading starts from, or 0.
    pub fn base(&self) -> u64 {
        self.base
    }

    /// Where the thread stands.
    pub fn status(&self) -> Status {
        self.status
    }

    /// When it was last committed to, by the store's clock.
    pub fn updated_at(&self) -> SystemTime {
        self.updated_at
    }
}
