//! Keeps the write-ahead log small.
//!
//! SQLite copies the log into the file at about 4 MB, but starts it anew only if nothing was added
//! meanwhile. With several busy writers that may never happen. So each writer that finds the log
//! too long stops writing until one of them has emptied it.

use std::{
    fs::{self, File},
    io::{Seek, SeekFrom},
    path::Path,
    thread,
    time::{Duration, Instant},
};

use rusqlite::Connection;

/// A little above the 1,000 pages at which SQLite makes a checkpoint by itself, so that a lone
/// writer keeps its log. Overwriting a log is faster than growing one.
pub(super) const MAX_BYTES: u64 = 4_500_000;
/// The longest that a writer waits for the others.
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct WalLimit {
    /// A database in memory has none.
    log: Option<File>,
    busy_timeout: Duration,
    /// The size above which to empty the log. It is raised while that proves impossible.
    threshold: u64,
}

impl WalLimit {
    /// For the log of the open file `database`, whose connection has this busy timeout.
    pub(super) fn new(database: &Path, busy_timeout: Duration) -> Self {
        // SQLite follows links too. It removes the log only when the last connection closes.
        let log = fs::canonicalize(database).and_then(|file| {
            let mut name = file.into_os_string();
            name.push("-wal");
            File::open(name)
        });
        Self {
            log: log.ok(),
            busy_timeout,
            threshold: MAX_BYTES,
        }
    }

    /// Empties the log if it is too long. This is called between transactions.
    pub(super) fn enforce(&mut self, db: &Connection) {
        let size = self.size();
        if size <= MAX_BYTES {
            self.threshold = MAX_BYTES;
        } else if size > self.threshold && !self.empty(db) {
            // A long read, such as a backup, needs the log. It must not delay every commit.
            self.threshold = size.saturating_mul(2);
        }
    }

    /// Says whether the log became short in time, through this connection or another.
    fn empty(&self, db: &Connection) -> bool {
        let deadline = Instant::now() + PATIENCE.min(self.busy_timeout);
        loop {
            // A fault of the disk is for the next write to report.
            if self.try_checkpoint(db).is_err() {
                return false;
            }
            if self.size() <= MAX_BYTES {
                return true;
            }
            if Instant::now() >= deadline {
                return false;
            }
            thread::sleep(Duration::from_millis(1));
        }
    }

    /// Truncates the log unless another connection is in the way. If SQLite waited for that one, it
    /// would keep all writers out meanwhile.
    fn try_checkpoint(&self, db: &Connection) -> rusqlite::Result<()> {
        db.busy_timeout(Duration::ZERO)?;
        let result = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
        db.busy_timeout(self.busy_timeout)?;
        result
    }

    /// This does not read the file's metadata. Once somebody has seen a file's times, Linux gives
    /// the next write a new time, which the commit then has to sync as well.
    ///
    /// Closing a file drops the process's locks on it, but SQLite takes none on the log.
    fn size(&self) -> u64 {
        let Some(mut log) = self.log.as_ref() else {
            return 0;
        };
        log.seek(SeekFrom::End(0)).unwrap_or(0)
    }
}
