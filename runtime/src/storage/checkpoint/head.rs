//! A thread's id and head.

use std::{fmt, sync::Arc, time::SystemTime};

use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, ErrorKind},
    limits::MAX_THREAD_ID_BYTES,
};

/// A thread's id: any text of 1 to [`MAX_THREAD_ID_BYTES`] bytes. Ids are equal only if their bytes
/// are.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadId(Arc<str>);

impl ThreadId {
    /// Checks the length of `id`.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidThreadId`] if it is empty or too long.
    pub fn new(id: &str) -> Result<Self, Error> {
        let message = match id.len() {
            0 => "the thread id is empty; name the conversation, for instance by its user's id"
                .to_owned(),
            1..=MAX_THREAD_ID_BYTES => return Ok(Self(id.into())),
            len => format!(
                "the thread id has {len} bytes and the limit is {MAX_THREAD_ID_BYTES}; use a \
                 shorter id or a hash"
            ),
        };
        Err(Error::new(ErrorKind::InvalidThreadId, message))
    }

    /// The id as it was given.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for ThreadId {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ThreadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What a commit compares and swaps. It has these three numbers for good, and each fits an `i64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Version {
    /// Tells this log from a deleted or replaced one with the same id.
    pub incarnation: u64,
    /// Names the call that claimed the thread last. It is random, so two calls that race never
    /// share it.
    pub epoch: u64,
    /// The number of the last record, or 0.
    pub sequence: u64,
}

/// Where a thread stands. A later release may add to these, so store the [`name`](Self::name).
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
    /// It has steps left and asks nothing: after a breakpoint, a stop, a cancellation, a drop or an
    /// update.
    Paused,
    /// Its last call failed. It can be resumed.
    Failed,
    /// It is stored as running, but its runner stopped renewing its lease or handed it over. It can
    /// be resumed.
    Abandoned,
}

impl Status {
    pub(crate) const ALL: [Self; 6] = [
        Self::Done,
        Self::Running,
        Self::Waiting,
        Self::Paused,
        Self::Failed,
        Self::Abandoned,
    ];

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

    /// Whether the thread stands at a pause, with or without a question.
    pub(crate) fn is_paused(self) -> bool {
        matches!(self, Self::Paused | Self::Waiting)
    }

    /// Whether a call holds the thread, or died holding it.
    pub(crate) fn is_claimed(self) -> bool {
        matches!(self, Self::Running | Self::Abandoned)
    }

    /// What a stored status reads as, given whether the lease has run out.
    pub(crate) fn given_lease(self, lapsed: bool) -> Self {
        if self == Self::Running && lapsed {
            Self::Abandoned
        } else {
            self
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// All that a backend keeps for a thread beside its records. It has these fields for good.
///
/// [`Commit::head`](super::Commit::head) and [`Replace::head`](super::Replace::head) give the one
/// to store, and [`as_of`](Self::as_of) the one to answer with. Keep it as columns, with the times
/// to a millisecond or better, or whole through serde, in a form that will not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredHead {
    /// What the next commit must expect.
    pub version: Version,
    /// The number of the oldest record.
    pub first: u64,
    /// The record that loading starts from, or 0.
    pub base: u64,
    /// Never [`Status::Abandoned`], which a [`Status::Running`] reads as once its lease has ended.
    pub status: Status,
    /// When the thread was last committed to.
    pub updated_at: SystemTime,
    /// Until when a [`Status::Running`] holds.
    pub lease_ends_at: SystemTime,
}

impl StoredHead {
    /// How it reads at `now`, which must be by the clock that set its times.
    pub fn as_of(self, now: SystemTime) -> Head {
        let Self {
            version,
            first,
            base,
            status,
            updated_at,
            lease_ends_at,
        } = self;
        Head {
            version,
            first,
            base,
            status: status.given_lease(lease_ends_at <= now),
            updated_at,
        }
    }
}

/// Where a thread stood when it was read. A backend makes one with [`StoredHead::as_of`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    pub(crate) version: Version,
    pub(crate) first: u64,
    pub(crate) base: u64,
    pub(crate) status: Status,
    pub(crate) updated_at: SystemTime,
}

impl Head {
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

    /// When it was last committed to, by the database's clock.
    pub fn updated_at(&self) -> SystemTime {
        self.updated_at
    }
}
