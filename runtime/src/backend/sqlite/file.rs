//! Opens the file, and words its failures.

use std::{
    fs,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use rusqlite::{Connection, ErrorCode, config::DbConfig};

use super::{SqliteOptions, schema, wal};
use crate::error::{Error, ErrorKind};

pub(super) fn open(path: &Path, options: &SqliteOptions) -> Result<Connection, Error> {
    let cannot_open = |advice: &str| format!("cannot open the SQLite file {path:?}; {advice}");
    let refused = |kind, advice| Err(Error::new(kind, cannot_open(advice)));
    if path.as_os_str().is_empty() {
        return refused(ErrorKind::Storage, "give it a name");
    }
    // SQLite takes a file of one byte for an empty database, and would overwrite it.
    if fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() == 1) {
        let advice = "it is not a database, so choose another path";
        return refused(ErrorKind::Storage, advice);
    }
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)
            .map_err(|cause| Error::storage(cannot_open("its folder cannot be made"), cause))?;
    }
    let (db, version) = connect(path, options).map_err(|cause| failure(path, &cause))?;
    if version > schema::VERSION {
        let advice = "a later release wrote it, so upgrade stategraph";
        return refused(ErrorKind::NewerFormat, advice);
    }
    Ok(db)
}

/// Connects and migrates. It also returns the version of the schema that the file had.
fn connect(path: &Path, options: &SqliteOptions) -> rusqlite::Result<(Connection, usize)> {
    // The leading `./` keeps SQLite from reading a name that starts with `file:` as a URI.
    let mut db = if path == Path::new(":memory:") {
        Connection::open(path)?
    } else {
        Connection::open(Path::new(".").join(path))?
    };
    db.busy_timeout(options.busy_timeout)?;
    // Otherwise a statement with a bound `LIMIT` is prepared anew each time that it runs.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    db.set_prepared_statement_cache_capacity(64);
    // In KiB. The default of 2 MB is too small for the lists that a busy queue writes to.
    db.pragma_update(None, "cache_size", -8_192)?;
    use_wal(&db, options.busy_timeout)?;
    // This shortens a log that had to grow during a long read, once SQLite starts it anew.
    db.pragma_update(None, "journal_size_limit", wal::MAX_BYTES.cast_signed())?;
    let synchronous = if options.full_sync { "FULL" } else { "NORMAL" };
    db.pragma_update(None, "synchronous", synchronous)?;
    // On macOS a plain sync stops at the drive's cache. Without full sync, a checkpoint must still
    // get past that, or a power cut could damage the file.
    db.pragma_update(None, "fullfsync", options.full_sync)?;
    db.pragma_update(None, "checkpoint_fullfsync", true)?;
    let version = schema::migrate(&mut db)?;
    Ok((db, version))
}

/// Switches to the write-ahead log. This retries by itself, because the switch ignores the busy
/// timeout when two processes make it at once.
fn use_wal(db: &Connection, timeout: Duration) -> rusqlite::Result<()> {
    let began = Instant::now();
    loop {
        match db.pragma_update_and_check(None, "journal_mode", "WAL", |_| Ok(())) {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && began.elapsed() < timeout =>
            {
                thread::sleep(Duration::from_millis(5));
            }
            result => return result,
        }
    }
}

/// Words a SQLite error as what to do about it. The driver's type stays private, so the cause is
/// its text.
pub(super) fn failure(path: &Path, cause: &rusqlite::Error) -> Error {
    let advice = match cause.sqlite_error_code() {
        Some(ErrorCode::NotADatabase) => "is not a database; choose another path",
        Some(ErrorCode::CannotOpen) => {
            "cannot be opened; check that the path names a file that may be written"
        }
        Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            "may not be written; check its permissions"
        }
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            "is locked by another connection; end its transaction, or raise `busy_timeout`"
        }
        Some(ErrorCode::DiskFull) => "cannot grow; free some disk space and resume",
        // A full disk reads as this when it is the shared-memory file that cannot grow, and so does
        // a quota.
        Some(ErrorCode::SystemIoFailure) => {
            "cannot be read or written; check the disk and its free space, and resume"
        }
        Some(ErrorCode::DatabaseCorrupt) => "is damaged; restore it from a backup",
        _ => "failed",
    };
    Error::storage(
        format!("the SQLite file {path:?} {advice}"),
        cause.to_string(),
    )
}

#[cfg(test)]
mod tests {
    use super::{SqliteOptions, open};

    #[test]
    fn syncs_get_past_the_cache_of_a_mac() {
        for full_sync in [true, false] {
            let options = SqliteOptions {
                busy_timeout: Default::default(),
                full_sync,
            };
            let db = open(":memory:".as_ref(), &options).unwrap();
            let is_on = |name| db.pragma_query_value(None, name, |row| row.get::<_, bool>(0));
            assert_eq!(is_on("fullfsync"), Ok(full_sync));
            assert_eq!(is_on("checkpoint_fullfsync"), Ok(true));
        }
    }
}
