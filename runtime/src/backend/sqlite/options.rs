//! How to open a SQLite file.

use std::time::Duration;

/// SQLite counts the timeout's milliseconds in an `int`.
const MAX_BUSY_TIMEOUT: Duration = Duration::from_millis(i32::MAX as u64);

/// How to open a [`Sqlite`](super::Sqlite) file, from [`Sqlite::options`](super::Sqlite::options).
#[derive(Clone, Debug)]
#[must_use]
pub struct SqliteOptions {
    pub(super) busy_timeout: Duration,
    pub(super) full_sync: bool,
}

impl SqliteOptions {
    /// How long to wait for another connection's write. The default is 10 seconds.
    ///
    /// A process that is stopped in the middle of a write holds the lock on the whole file, until
    /// it goes on or dies.
    pub fn busy_timeout(mut self, timeout: Duration) -> Self {
        self.busy_timeout = timeout.min(MAX_BUSY_TIMEOUT);
        self
    }

    /// Whether each commit waits for the disk, as it does by default. Without that a crash of the
    /// process still loses nothing, but a power cut can lose the latest commits.
    ///
    /// On macOS, a full sync also flushes the drive's cache (`fullfsync`).
    pub fn full_sync(mut self, full_sync: bool) -> Self {
        self.full_sync = full_sync;
        self
    }
}
