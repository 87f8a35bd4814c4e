//! The rows of a [`RedisBackend`]. A write is one call of a script, which the server runs
//! atomically.

use super::{
    RedisBackend,
    keys::Group,
    script::{ROWS, Request},
};
use crate::{
    backend::convert::{committed, found_row},
    error::Error,
    storage::checkpoint::{
        Committed,
        rows::{FindRows, FoundRow, WriteRow},
    },
};

/// A tag, and the key, revision and bytes of its row.
type Found = (Vec<u8>, Vec<u8>, i64, Vec<u8>);

pub(super) async fn write(db: &RedisBackend, write: &WriteRow) -> Result<Committed, Error> {
    let text =
        |revision: Option<u64>| revision.map_or_else(String::new, |number| number.to_string());
    let request = call(db, "write")
        .arg((write.key(), text(write.expected()), text(write.revision())))
        .arg((write.bytes(), write.tags()));
    db.router.query(request).await.map(committed)
}

pub(super) async fn find(db: &RedisBackend, find: &FindRows) -> Result<Vec<FoundRow>, Error> {
    // In a lexical range of Redis, `[` includes a bound and `(` excludes it.
    let mut start = format!("[{}", find.start());
    let end = format!("({}", find.end());
    let mut rows = Vec::new();
    loop {
        let limit = find.limit() - rows.len();
        let request = call(db, "find").arg((&start, &end, limit, find.wants_bytes()));
        let (page, is_cut_short): (Vec<Found>, bool) = db.router.query(request).await?;
        for (tag, key, revision, bytes) in page {
            rows.push(found_row(&tag, &key, revision, bytes));
        }
        match rows.last() {
            Some(last) if is_cut_short => start = format!("({}", last.tag),
            _ => return Ok(rows),
        }
    }
}

/// A call of an operation in `lua/rows.lua`, to add the arguments to.
fn call(db: &RedisBackend, operation: &str) -> Request {
    ROWS.call(Group::ROWS, &db.keys.rows(), operation)
}
