//! The [`Checkpointer`] half of [`Sqlite`].
//!
//! Each write runs in a transaction that already holds the file's write lock, so nothing can change
//! a head between the check of its version and its update.

use std::{sync::LazyLock, time::SystemTime};

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, Result, Row, params};

use super::{Sqlite, now_ms, rows};
use crate::{
    backend::{
        convert::{millis, millis_since_1970, signed},
        head_row::{HeadRow, columns, name, reads_as},
    },
    error::Error,
    storage::checkpoint::{
        Checkpointer, Commit, Committed, Delete, Head, Internal, List, Read, Record, Renew,
        Replace, StoredHead, ThreadId, Version,
        rows::{FindRows, FoundRow, WriteRow},
    },
};

/// A record's key has its number in these low bits, and its thread's id above them.
const SEQUENCE_BITS: u32 = 32;
const LAST_SEQUENCE: u64 = (1 << SEQUENCE_BITS) - 1;

#[async_trait]
impl Checkpointer for Sqlite {
    async fn head(&self, thread: &ThreadId) -> Result<Option<Head>, Error> {
        let row = self.worker.read(thread.clone(), head).await?;
        row.map(HeadRow::into_head).transpose()
    }

    async fn read(&self, request: &Read) -> Result<Vec<Record>, Error> {
        self.worker.read(request.clone(), read).await
    }

    async fn commit(&self, request: &Commit) -> Result<Committed, Error> {
        self.worker.write(request.clone(), commit).await
    }

    async fn replace(&self, request: &Replace) -> Result<Committed, Error> {
        self.worker.write(request.clone(), replace).await
    }

    async fn renew(&self, request: &Renew) -> Result<bool, Error> {
        self.worker.write(request.clone(), renew).await
    }

    async fn list(&self, request: &List) -> Result<Vec<(ThreadId, Head)>, Error> {
        let rows = self.worker.read(request.clone(), list).await?;
        rows.into_iter().map(HeadRow::decode).collect()
    }

    async fn delete(&self, request: &Delete) -> Result<bool, Error> {
        self.worker.write(request.clone(), delete).await
    }

    async fn write_row(&self, write: &WriteRow) -> Result<Committed, Error> {
        self.require_row_tables().await?;
        self.worker.write(write.clone(), rows::write).await
    }

    async fn find_rows(&self, find: &FindRows) -> Result<Vec<FoundRow>, Error> {
        self.require_row_tables().await?;
        self.worker.read(find.clone(), rows::find).await
    }

    fn is_built_in(&self, _: Internal) -> bool {
        true
    }
}

fn head_row(row: &Row<'_>) -> Result<HeadRow> {
    let typed = || {
        let mut numbers = [0; _];
        for (column, number) in (2..).zip(&mut numbers) {
            *number = row.get(column).ok()?;
        }
        Some((row.get(1).ok()?, numbers))
    };
    // SQLite lets any column hold any type. Without a status, the head reads as damaged.
    let (status, numbers) = typed().unwrap_or_default();
    Ok(HeadRow {
        name: row.get(0)?,
        status,
        numbers,
    })
}

/// What a write needs of a thread's row.
#[derive(Clone, Copy)]
struct ExistingHead {
    id: i64,
    version: Version,
    /// Whether the row already has the status that [`find`] was given.
    has_status: bool,
}

fn find(db: &Connection, thread: &ThreadId, status: &str) -> Result<Option<ExistingHead>> {
    db.prepare_cached(
        "SELECT id, incarnation, epoch, sequence, status = ?2 FROM stategraph_threads WHERE name \
         = ?1",
    )?
    .query_row(params![name(thread), status], |row| {
        // A damaged number matches no version, and its thread can still be deleted.
        let number = |column| row.get(column).map_or(u64::MAX, i64::cast_unsigned);
        let version = Version {
            incarnation: number(1),
            epoch: number(2),
            sequence: number(3),
        };
        Ok(ExistingHead {
            id: row.get(0)?,
            version,
            has_status: row.get(4)?,
        })
    })
    .optional()
}

/// The key of a record in the table of records.
fn key(id: i64, sequence: u64) -> Result<i64> {
    let full = "a SQLite file holds 2^31 threads of 2^32 records each; fork the thread or start a \
                new file";
    match id.checked_mul(1 << SEQUENCE_BITS) {
        Some(first) if sequence <= LAST_SEQUENCE => Ok(first + sequence as i64),
        _ => Err(rusqlite::Error::ToSqlConversionFailure(full.into())),
    }
}

fn head(db: &Connection, thread: &ThreadId) -> Result<Option<HeadRow>> {
    static SQL: LazyLock<String> = LazyLock::new(|| {
        let columns = columns("?2");
        format!("SELECT {columns} FROM stategraph_threads WHERE name = ?1")
    });
    db.prepare_cached(&SQL)?
        .query_row(params![name(thread), now_ms()], head_row)
        .optional()
}

fn read(db: &Connection, read: &Read) -> Result<Vec<Record>> {
    let (first, last) = read.sequences().into_inner();
    let first = first.min(LAST_SEQUENCE + 1) as i64;
    let last = last.min(LAST_SEQUENCE) as i64;
    let incarnation = signed(read.incarnation());
    db.prepare_cached(
        "SELECT key - (id << 32), body FROM stategraph_threads JOIN stategraph_records
         ON key BETWEEN (id << 32) + ?3 AND (id << 32) + ?4
         WHERE name = ?1 AND incarnation = ?2 ORDER BY key",
    )?
    .query_map(
        params![name(read.thread()), incarnation, first, last],
        |row| {
            let sequence = row.get::<_, i64>(0)?.cast_unsigned();
            // A body of another type reads as empty. It then fails the record's checksum, which is
            // a clearer error than one about types.
            let bytes = row.get_ref(1)?.as_bytes().unwrap_or_default();
            Ok(Record::new(sequence, bytes.to_vec()))
        },
    )?
    .collect()
}

fn commit(db: &Connection, commit: &Commit) -> Result<Committed> {
    let status = commit.status().name();
    let found = find(db, commit.thread(), status)?;
    if let Some(outcome) = commit.outcome_without_writing(found.map(|found| found.version)) {
        return Ok(outcome);
    }
    let Some(ExistingHead { id, has_status, .. }) = found else {
        let id = insert_head(db, commit.thread(), commit.head(None, SystemTime::now()))?;
        return insert_records(db, id, commit.records());
    };
    let epoch = signed(commit.version().epoch);
    let sequence = signed(commit.version().sequence);
    let base = signed(commit.base());
    let now = now_ms();
    db.prepare_cached(
        "UPDATE stategraph_threads SET epoch = ?2, sequence = ?3, base = ?4, lease_ends_ms = ?5, \
         updated_ms = ?6
         WHERE id = ?1",
    )?
    .execute([id, epoch, sequence, base, now + millis(commit.lease()), now])?;
    // The status has its own statement, because naming the column rewrites its index entry even if
    // the value stays the same.
    if !has_status {
        db.prepare_cached("UPDATE stategraph_threads SET status = ?2 WHERE id = ?1")?
            .execute(params![id, status])?;
    }
    insert_records(db, id, commit.records())
}

fn replace(db: &Connection, replace: &Replace) -> Result<Committed> {
    let found = find(db, replace.thread(), "")?;
    if let Some(outcome) = replace.outcome_without_writing(found.map(|found| found.version)) {
        return Ok(outcome);
    }
    if let Some(found) = found {
        remove(db, found.id)?;
    }
    let id = insert_head(db, replace.thread(), replace.head())?;
    insert_records(db, id, replace.records())
}

fn insert_head(db: &Connection, thread: &ThreadId, head: StoredHead) -> Result<i64> {
    db.prepare_cached(
        "INSERT INTO stategraph_threads (name, status, incarnation, epoch, sequence, first, base, \
         lease_ends_ms, updated_ms)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?
    .insert(params![
        name(thread),
        head.status.name(),
        signed(head.version.incarnation),
        signed(head.version.epoch),
        signed(head.version.sequence),
        signed(head.first),
        signed(head.base),
        millis_since_1970(head.lease_ends_at),
        millis_since_1970(head.updated_at),
    ])
}

fn insert_records<'a>(
    db: &Connection,
    id: i64,
    records: impl Iterator<Item = (u64, &'a [u8])>,
) -> Result<Committed> {
    let mut insert =
        db.prepare_cached("INSERT INTO stategraph_records (key, body) VALUES (?1, ?2)")?;
    for (sequence, bytes) in records {
        insert.execute(params![key(id, sequence)?, bytes])?;
    }
    Ok(Committed::Stored)
}

fn renew(db: &Connection, renew: &Renew) -> Result<bool> {
    db.prepare_cached(
        "UPDATE stategraph_threads SET lease_ends_ms = ?3 WHERE name = ?1 AND epoch = ?2 AND \
         status = 'running'",
    )?
    .execute(params![
        name(renew.thread()),
        signed(renew.epoch()),
        now_ms() + millis(renew.lease())
    ])
    .map(|changed| changed > 0)
}

fn list(db: &Connection, list: &List) -> Result<Vec<HeadRow>> {
    let columns = columns("?3");
    let is_wanted = reads_as(list.status(), "?3");
    let after = list.after().map(name).unwrap_or_default();
    let limit = list.limit().map_or(i64::MAX, signed);
    db.prepare(&format!(
        "SELECT {columns} FROM stategraph_threads WHERE name > ?1 AND {is_wanted} ORDER BY name \
         LIMIT ?2"
    ))?
    .query_map(params![after, limit, now_ms()], head_row)?
    .collect()
}

fn delete(db: &Connection, delete: &Delete) -> Result<bool> {
    match find(db, delete.thread(), "")? {
        Some(found) if delete.applies_to(found.version) => {
            remove(db, found.id)?;
            Ok(true)
        }
        _ => Ok(false),
    }
}

fn remove(db: &Connection, id: i64) -> Result<()> {
    db.prepare_cached("DELETE FROM stategraph_threads WHERE id = ?1")?
        .execute([id])?;
    db.prepare_cached("DELETE FROM stategraph_records WHERE key BETWEEN ?1 AND ?2")?
        .execute([key(id, 0)?, key(id, LAST_SEQUENCE)?])
        .map(drop)
}
