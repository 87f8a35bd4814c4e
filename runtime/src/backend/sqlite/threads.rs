//! The queries behind the `Checkpointer` methods.

use std::time::{Duration, SystemTime};

use rusqlite::{Connection, Error, OptionalExtension, Result, Row, params, types::Type};

use crate::{
    backend::clock::{millis, millis_since_1970, time_at},
    checkpoint::{Commit, Committed, Delete, Head, List, Read, Record, Replace, Status, ThreadId, Version},
};

const HEAD: &str = "incarnation, epoch, sequence, base, status, lease_ends_ms, updated_ms, first";
const SEQUENCE_BITS: u32 = 32;
const LAST_SEQUENCE: u64 = (1 << SEQUENCE_BITS) - 1;

pub(super) fn now_ms() -> i64 {
    millis_since_1970(SystemTime::now())
}

fn unsigned(row: &Row<'_>, column: usize) -> Result<u64> {
    let number: i64 = row.get(column)?;
    number.try_into().map_err(|_| Error::IntegralValueOutOfRange(column, number))
}

fn read_head(row: &Row<'_>, now: i64) -> Result<Head> {
    let version = Version::new(unsigned(row, 0)?, unsigned(row, 1)?, unsigned(row, 2)?);
    let status = row.get_ref(4)?.as_str().ok().and_then(Status::from_name);
    let status = status.ok_or_else(|| Error::FromSqlConversionFailure(4, Type::Text, "no known status".into()))?;
    let status = status.given_lease(row.get::<_, i64>(5)? <= now);
    Ok(Head::new(version, unsigned(row, 7)?, unsigned(row, 3)?, status, time_at(row.get(6)?)))
}

/// The thread's row id and head.
fn find(db: &Connection, thread: &ThreadId, now: i64) -> Result<Option<(i64, Head)>> {
    db.prepare_cached(
        "SELECT incarnation, epoch, sequence, base, status, lease_ends_ms, updated_ms, first, id
         FROM stategraph_threads WHERE name = ?1",
    )?
    .query_row([thread.as_str().as_bytes()], |row| Ok((row.get(8)?, read_head(row, now)?)))
    .optional()
}

fn key(id: i64, sequence: u64) -> Result<i64> {
    let key = id.checked_mul(1 << SEQUENCE_BITS).filter(|_| sequence <= LAST_SEQUENCE);
    let full = "a SQLite file holds 2^31 threads of 2^32 records each; fork the thread or start a new file";
    key.map(|key| key + sequence as i64).ok_or_else(|| Error::ToSqlConversionFailure(full.into()))
}

pub(super) fn head(db: &Connection, thread: &ThreadId) -> Result<Option<Head>> {
    Ok(find(db, thread, now_ms())?.map(|(_, head)| head))
}

pub(super) fn read(db: &Connection, read: &Read) -> Result<Vec<Record>> {
    let (first, last) = read.sequences().into_inner();
    let bounds = [first.min(LAST_SEQUENCE + 1) as i64, last.min(LAST_SEQUENCE) as i64];
    db.prepare_cached(
        "SELECT key - (id << 32), body FROM stategraph_threads JOIN stategraph_records
         ON key BETWEEN (id << 32) + ?3 AND (id << 32) + ?4
         WHERE name = ?1 AND incarnation = ?2 ORDER BY key",
    )?
    .query_map(params![read.thread().as_str().as_bytes(), read.incarnation() as i64, bounds[0], bounds[1]], |row| {
        // Whatever a foreign hand put there fails the record's checksum, which says so better than a type error.
        Ok(Record::new(unsigned(row, 0)?, row.get_ref(1)?.as_bytes().unwrap_or_default().to_vec()))
    })?
    .collect()
}

pub(super) fn commit(db: &Connection, commit: &Commit) -> Result<Committed> {
    // Read at time zero, the status is the stored one.
    let (now, found) = (now_ms(), find(db, commit.thread(), 0)?);
    if let Some(outcome) = commit.outcome_without_writing(found.map(|(_, head)| head.version())) {
        return Ok(outcome);
    }
    let (version, status) = (commit.version(), commit.status().name());
    let (epoch, sequence, base) = (version.epoch() as i64, version.sequence() as i64, commit.base() as i64);
    let lease_ends = now.saturating_add(millis(commit.lease()));
    let id = if let Some((id, head)) = found {
        db.prepare_cached(
            "UPDATE stategraph_threads SET epoch = ?2, sequence = ?3, base = ?4, lease_ends_ms = ?5, updated_ms = ?6
             WHERE id = ?1",
        )?
        .execute([id, epoch, sequence, base, lease_ends, now])?;
        // Apart, because naming the column rewrites its index entry even if nothing changes.
        if head.status() != commit.status() {
            db.prepare_cached("UPDATE stategraph_threads SET status = ?2 WHERE id = ?1")?
                .execute(params![id, status])?;
        }
        id
    } else {
        let head = Head::new(version, 1, commit.base(), commit.status(), SystemTime::now());
        insert_head(db, commit.thread(), head, lease_ends)?
    };
    insert_records(db, id, commit.records())
}

pub(super) fn replace(db: &Connection, replace: &Replace) -> Result<Committed> {
    let found = find(db, replace.thread(), 0)?;
    if let Some(outcome) = replace.outcome_without_writing(found.map(|(_, head)| head.version())) {
        return Ok(outcome);
    }
    found.map_or(Ok(()), |(id, _)| remove(db, id))?;
    insert_records(db, insert_head(db, replace.thread(), replace.head(), 0)?, replace.records())
}

fn insert_head(db: &Connection, thread: &ThreadId, head: Head, lease_ends: i64) -> Result<i64> {
    let (name, version) = (thread.as_str().as_bytes(), head.version());
    let [incarnation, epoch, sequence, base, first] =
        [version.incarnation(), version.epoch(), version.sequence(), head.base(), head.first()].map(|n| n as i64);
    let (status, updated) = (head.status().name(), millis_since_1970(head.updated_at()));
    db.prepare_cached(&format!("INSERT INTO stategraph_threads (name, {HEAD}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"))?
        .insert(params![name, incarnation, epoch, sequence, base, status, lease_ends, updated, first])
}

fn insert_records<'a>(db: &Connection, id: i64, records: impl Iterator<Item = (u64, &'a [u8])>) -> Result<Committed> {
    let mut insert = db.prepare_cached("INSERT INTO stategraph_records (key, body) VALUES (?1, ?2)")?;
    for (sequence, bytes) in records {
        insert.execute(params![key(id, sequence)?, bytes])?;
    }
    Ok(Committed::Stored)
}

pub(super) fn renew(db: &Connection, thread: &ThreadId, epoch: u64, lease: Duration) -> Result<bool> {
    db.prepare_cached(
        "UPDATE stategraph_threads SET lease_ends_ms = ?3 WHERE name = ?1 AND epoch = ?2 AND status = 'running'",
    )?
    .execute(params![thread.as_str().as_bytes(), epoch as i64, now_ms().saturating_add(millis(lease))])
    .map(|changed| changed > 0)
}

pub(super) fn list(db: &Connection, list: &List) -> Result<Vec<(ThreadId, Head)>> {
    let now = now_ms();
    let filter = match list.status() {
        None => String::new(),
        Some(Status::Running) => format!("AND status = 'running' AND lease_ends_ms > {now}"),
        Some(Status::Abandoned) => format!("AND status = 'running' AND lease_ends_ms <= {now}"),
        Some(status) => format!("AND status = '{}'", status.name()),
    };
    let after = list.after().map_or("", ThreadId::as_str).as_bytes();
    let limit = list.limit().and_then(|limit| i64::try_from(limit).ok()).unwrap_or(-1);
    db.prepare(&format!("SELECT {HEAD}, name FROM stategraph_threads WHERE name > ?1 {filter} ORDER BY name LIMIT ?2"))?
        .query_map(params![after, limit], |row| {
            let id = ThreadId::new(&String::from_utf8_lossy(&row.get::<_, Vec<u8>>(8)?));
            Ok((
                id.map_err(|cause| Error::FromSqlConversionFailure(8, Type::Blob, cause.into()))?,
                read_head(row, now)?,
            ))
        })?
        .collect()
}

pub(super) fn delete(db: &Connection, delete: &Delete) -> Result<bool> {
    let is_meant = |head: &Head| delete.expected().is_none_or(|version| version == head.version());
    let found = find(db, delete.thread(), 0)?.filter(|(_, head)| is_meant(head));
    found.map_or(Ok(false), |(id, _)| remove(db, id).map(|()| true))
}

fn remove(db: &Connection, id: i64) -> Result<()> {
    db.prepare_cached("DELETE FROM stategraph_threads WHERE id = ?1")?.execute([id])?;
    db.prepare_cached("DELETE FROM stategraph_records WHERE key BETWEEN ?1 AND ?2")?
        .execute([key(id, 0)?, key(id, LAST_SEQUENCE)?])
        .map(drop)
}
