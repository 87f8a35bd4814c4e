//! The [`Store`] half of [`Sqlite`].

use std::time::Duration;

use async_trait::async_trait;
use rusqlite::{Connection, Result, Row, params};

use super::{Sqlite, now_ms};
use crate::{
    backend::convert::{SWEPT_BY_A_WRITE, key, millis, signed, time_at, vector_bytes, vector_from},
    error::Error,
    storage::store::{Address, Entry, Remove, Scan, SetTtl, Span, Store, Swap, Write},
};

#[async_trait]
impl Store for Sqlite {
    async fn write(&self, request: &Write) -> Result<(), Error> {
        self.worker.write(request.clone(), write).await
    }

    async fn swap(&self, request: &Swap) -> Result<bool, Error> {
        self.worker.write(request.clone(), swap).await
    }

    async fn scan(&self, request: &Scan) -> Result<Vec<Entry>, Error> {
        self.worker.read(request.clone(), scan).await
    }

    async fn remove(&self, request: &Remove) -> Result<u64, Error> {
        self.worker.write(request.span().clone(), remove).await
    }

    async fn set_ttl(&self, request: &SetTtl) -> Result<bool, Error> {
        self.worker.write(request.clone(), set_ttl).await
    }

    async fn sweep(&self) -> Result<(), Error> {
        // In batches, so that threads can commit in between.
        const BATCH: u64 = 1_024;
        let sweep_batch = |db: &Connection, _: &()| sweep(db, now_ms(), BATCH);
        while self.worker.write((), sweep_batch).await? as u64 == BATCH {}
        Ok(())
    }
}

fn deadline(now: i64, ttl: Option<Duration>) -> Option<i64> {
    ttl.map(|ttl| now.saturating_add(millis(ttl)))
}

fn write(db: &Connection, write: &Write) -> Result<()> {
    let now = now_ms();
    sweep(db, now, SWEPT_BY_A_WRITE)?;
    let vector = write.vector().map(vector_bytes);
    db.prepare_cached(
        "INSERT INTO stategraph_items (address, created_ms, updated_ms, expires_ms, body, vector)
         VALUES (?1, ?2, ?2, ?3, ?4, ?5)
         ON CONFLICT (address) DO UPDATE SET created_ms = iif(expires_ms <= ?2, ?2, created_ms),
             updated_ms = ?2, expires_ms = ?3, body = ?4, vector = ?5",
    )?
    .execute(params![
        key(write.address()),
        now,
        deadline(now, write.ttl()),
        write.bytes(),
        vector
    ])
    .map(drop)
}

fn swap(db: &Connection, swap: &Swap) -> Result<bool> {
    db.prepare_cached(
        "UPDATE stategraph_items SET body = ?4 WHERE address = ?1 AND body = ?3 AND (expires_ms \
         IS NULL OR expires_ms > ?2)",
    )?
    .execute(params![
        key(swap.address()),
        now_ms(),
        swap.expected(),
        swap.bytes()
    ])
    .map(|changed| changed > 0)
}

fn scan(db: &Connection, scan: &Scan) -> Result<Vec<Entry>> {
    let start = key(scan.span().start());
    let end = key(scan.span().end());
    let limit = scan.limit() as i64;
    db.prepare_cached(
        "SELECT address, created_ms, updated_ms, expires_ms, iif(?5, body, NULL), iif(?6, vector, \
         NULL)
         FROM stategraph_items WHERE address >= ?1 AND address < ?2 AND (expires_ms IS NULL OR \
         expires_ms > ?3)
         ORDER BY address LIMIT ?4",
    )?
    .query_map(
        params![
            start,
            end,
            now_ms(),
            limit,
            scan.wants_bytes(),
            scan.wants_vectors()
        ],
        read_entry,
    )?
    .collect()
}

fn read_entry(row: &Row<'_>) -> Result<Entry> {
    let bytes = |column| row.get_ref(column).map(|value| value.as_bytes().ok());
    Ok(Entry {
        address: Address::new(String::from_utf8_lossy(bytes(0)?.unwrap_or_default())),
        vector: bytes(5)?.map(vector_from),
        bytes: bytes(4)?.unwrap_or_default().to_vec(),
        created_at: time_at(row.get(1)?),
        updated_at: time_at(row.get(2)?),
        expires_at: row.get::<_, Option<i64>>(3)?.map(time_at),
    })
}

fn remove(db: &Connection, span: &Span) -> Result<u64> {
    let start = key(span.start());
    let end = key(span.end());
    // Expired rows go too, uncounted: whoever deletes a user's items wants none left in the table.
    db.prepare_cached(
        "DELETE FROM stategraph_items WHERE address >= ?1 AND address < ?2 RETURNING expires_ms \
         <= ?3",
    )?
    .query_map(params![start, end, now_ms()], |row| {
        row.get::<_, Option<bool>>(0)
    })?
    .map(|has_expired| Ok(u64::from(has_expired? != Some(true))))
    .sum()
}

fn set_ttl(db: &Connection, set: &SetTtl) -> Result<bool> {
    let now = now_ms();
    db.prepare_cached(
        "UPDATE stategraph_items SET expires_ms = ?3 WHERE address = ?1 AND (expires_ms IS NULL \
         OR expires_ms > ?2)",
    )?
    .execute(params![key(set.address()), now, deadline(now, set.ttl())])
    .map(|changed| changed > 0)
}

fn sweep(db: &Connection, now: i64, at_most: u64) -> Result<usize> {
    db.prepare_cached(
        "DELETE FROM stategraph_items WHERE rowid IN (SELECT rowid FROM stategraph_items WHERE \
         expires_ms <= ?1 LIMIT ?2)",
    )?
    .execute(params![now, signed(at_most)])
}
