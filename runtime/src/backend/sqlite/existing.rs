//! Opens a file only if it is ours already.

use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use super::{Sqlite, file::failure};
use crate::{
    backend::row_tables::RowTables,
    error::{Error, ErrorKind},
};

impl Sqlite {
    /// Opens the file if it has our tables. This creates no file, and adds no table to another
    /// program's database.
    pub(in crate::backend) async fn open_existing(path: &str) -> Result<Self, Error> {
        let owned = Path::new(path).to_owned();
        let checked = tokio::task::spawn_blocking(move || check(&owned)).await;
        checked.map_err(|cause| {
            Error::storage(format!("cannot open the SQLite file {path:?}"), cause)
        })??;
        Self::options()
            .open_with(Path::new(path).into(), RowTables::new(false))
            .await
    }
}

fn check(path: &Path) -> Result<(), Error> {
    let refused = |why| {
        let message = format!("the SQLite file {path:?} {why}");
        Err(Error::new(ErrorKind::Storage, message))
    };
    if path.try_exists().is_ok_and(|exists| !exists) {
        return refused("does not exist; check the path");
    }
    let query = "SELECT count(*) > 0 FROM sqlite_master WHERE name = 'stategraph_schema'";
    // A read-only connection would leave its write-ahead log behind.
    let db =
        Connection::open_with_flags(Path::new(".").join(path), OpenFlags::SQLITE_OPEN_READ_WRITE);
    match db.and_then(|db| db.query_row(query, [], |row| row.get(0))) {
        Ok(true) => Ok(()),
        Ok(false) => refused("has no stategraph tables; check the path"),
        Err(cause) => Err(failure(path, &cause)),
    }
}
