//! Threads and items in a SQLite file.

mod existing;
mod file;
mod items;
mod job_loop;
mod options;
#[cfg(feature = "from-langgraph")]
pub(super) mod read_only;
mod rows;
mod schema;
mod threads;
mod wal;
mod worker;

use std::{
    fmt,
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime},
};

pub use self::options::SqliteOptions;
use self::worker::SqliteWorker;
use crate::{
    backend::{convert::millis_since_1970, row_tables::RowTables},
    error::Error,
    util::future::BoxFuture,
};

/// Keeps threads, and the items of a [store](crate::storage::store), in a SQLite file that several
/// processes may share. Clones share one connection.
///
/// The connection has a thread of its own, so the async runtime waits for it 50 µs at most. Commits
/// that arrive together share one transaction. Dropping the last clone waits for the file to close.
///
/// While several threads write, a commit waits up to 2 ms for others to join it, so that they share
/// one sync of the disk.
///
/// The file uses a write-ahead log, which stays within 4.5 MB plus one transaction of each writer.
/// A writer that finds the log longer waits up to a second for it to be emptied. Only a long read
/// by another program, such as a backup, lets the log grow further, and it shrinks afterwards.
///
/// ```
/// use stategraph::{Sqlite, store::StoreHandle};
///
/// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
/// # let folder = std::env::temp_dir().join(format!("stategraph-sqlite-{}", std::process::id()));
/// let path = folder.join("chat.db");
/// StoreHandle::new(Sqlite::open(&path).await?).put(["users"], "ada", 36).await?;
///
/// let again = Sqlite::options().full_sync(false).open(&path).await?;
/// assert_eq!(StoreHandle::new(again).get(["users"], "ada").await?, Some(36));
/// # std::fs::remove_dir_all(folder).unwrap();
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Sqlite {
    worker: Arc<SqliteWorker>,
    path: Arc<Path>,
    row_tables: Arc<RowTables>,
}

impl Sqlite {
    /// Opens the file with the default options. It creates the file, its folder and our tables
    /// where they are missing.
    ///
    /// # Errors
    /// If the file cannot be opened, is no SQLite database, or was written by a later release. It
    /// is then untouched.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::options().open(path).await
    }

    /// The default options, to change and then [`open`](SqliteOptions::open).
    pub fn options() -> SqliteOptions {
        SqliteOptions {
            busy_timeout: Duration::from_secs(10),
            full_sync: true,
        }
    }
}

impl SqliteOptions {
    /// Opens the file.
    ///
    /// # Errors
    /// As for [`Sqlite::open`].
    pub async fn open(self, path: impl AsRef<Path>) -> Result<Sqlite, Error> {
        self.open_with(path.as_ref().into(), RowTables::new(true))
            .await
    }

    fn open_with(
        self,
        path: Arc<Path>,
        row_tables: RowTables,
    ) -> BoxFuture<'static, Result<Sqlite, Error>> {
        Box::pin(async move {
            let sqlite = Sqlite {
                worker: Arc::new(SqliteWorker::start(path.clone(), self).await?),
                path,
                row_tables: Arc::new(row_tables),
            };
            sqlite
                .row_tables
                .add_on_opening(sqlite.require_row_tables())
                .await;
            Ok(sqlite)
        })
    }
}

impl fmt::Debug for Sqlite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sqlite").field(&self.path).finish()
    }
}

fn now_ms() -> i64 {
    millis_since_1970(SystemTime::now())
}
