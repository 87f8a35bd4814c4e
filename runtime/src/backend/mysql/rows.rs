//! The rows of a [`MyBackend`].
//!
//! A write is one transaction in one message, as a commit is. It locks the row at the expected
//! revision and sets `@row` to its id. Every later statement depends on `@row`, so a write that
//! lost changes nothing.

use std::fmt::Write;

use mysql_async::{Conn, Error as MyError, Row};

use super::{
    MyBackend, schema,
    text::{Hex, is_true, run, take},
};
use crate::{
    backend::convert::{committed, found_row},
    error::Error,
    storage::checkpoint::{
        Committed,
        rows::{FindRows, FoundRow, WriteRow},
    },
};

/// A large body is sent ahead in parts of this size, far below any server's `max_allowed_packet`.
const PART_BYTES: usize = 1 << 20;
/// The revision of a row that this transaction has just inserted, so that creating a row is a swap
/// like any other. It is never committed.
const PLACEHOLDER: i64 = -1;

impl MyBackend {
    pub(super) async fn require_row_tables(&self) -> Result<(), Error> {
        // This table is created last.
        let tags = format!("{}_tags", self.pool.prefix());
        let create = async {
            let sql = include_str!("rows.sql").replace("{prefix}", self.pool.prefix());
            self.pool.query(sql.trim_end(), |_| Ok(())).await.map(drop)
        };
        self.row_tables
            .require(|| schema::has_table(&self.pool, &tags), create)
            .await
    }
}

pub(super) async fn write(db: &MyBackend, write: &WriteRow) -> Result<Committed, Error> {
    db.require_row_tables().await?;
    let attempt = || async {
        let mut loan = db.pool.lend().await?;
        let is_stored = swap(loan.connection(), db.pool.prefix(), write).await;
        loan.end(is_stored)
    };
    db.pool.retry(attempt).await.map(committed)
}

/// Says whether the write is stored, by this attempt or by an earlier one.
async fn swap(connection: &mut Conn, prefix: &str, write: &WriteRow) -> Result<bool, MyError> {
    let mut parts = write.bytes().chunks(PART_BYTES);
    let mut sql = format!("SET @body = {};", Hex(parts.next().unwrap_or_default()));
    for part in parts {
        run(connection, &sql).await?;
        sql = format!("SET @body = CONCAT(@body, {});", Hex(part));
    }

    let name = Hex(write.key().as_bytes());
    sql += "START TRANSACTION;";
    if write.expected().is_none() {
        _ = write!(
            sql,
            "INSERT INTO {prefix}_rows SET name = {name}, revision = {PLACEHOLDER}, body = ''
             ON DUPLICATE KEY UPDATE revision = revision;"
        );
    }
    let expected = write.expected().map_or(PLACEHOLDER, u64::cast_signed);
    _ = write!(
        sql,
        "SET @row = NULL;
         SELECT id INTO @row FROM {prefix}_rows WHERE name = {name} AND revision = {expected}
         FOR UPDATE;
         DELETE tags FROM {prefix}_tags AS tags FORCE INDEX (by_row) WHERE row_id = @row;"
    );
    let is_locked = format!("name = {name} AND id = @row");
    let revision = write.revision().map(u64::cast_signed);
    _ = match revision {
        Some(revision) => write!(
            sql,
            "UPDATE {prefix}_rows SET revision = {revision}, body = @body WHERE {is_locked};"
        ),
        None => write!(sql, "DELETE FROM {prefix}_rows WHERE {is_locked};"),
    };
    for tag in write.tags() {
        _ = write!(
            sql,
            "INSERT INTO {prefix}_tags SELECT {}, @row FROM DUAL WHERE @row IS NOT NULL
             ON DUPLICATE KEY UPDATE row_id = @row;",
            Hex(tag.as_bytes())
        );
    }
    let revision = revision.map_or("NULL".into(), |revision| revision.to_string());
    _ = write!(
        sql,
        "COMMIT; SET @body = NULL;
         SELECT @row IS NOT NULL
             OR (SELECT revision FROM {prefix}_rows WHERE name = {name}) <=> {revision}"
    );
    is_true(connection, &sql).await
}

pub(super) async fn find(db: &MyBackend, find: &FindRows) -> Result<Vec<FoundRow>, Error> {
    db.require_row_tables().await?;
    let prefix = db.pool.prefix();
    let body = if find.wants_bytes() { "body" } else { "''" };
    let start = Hex(find.start().as_bytes());
    let end = Hex(find.end().as_bytes());
    let limit = find.limit();
    let sql = format!(
        "SELECT tag, name, revision, {body}
         FROM {prefix}_tags FORCE INDEX (PRIMARY) STRAIGHT_JOIN {prefix}_rows FORCE INDEX (id)
             ON id = row_id
         WHERE tag >= {start} AND tag < {end} ORDER BY tag LIMIT {limit}"
    );
    db.pool.query(&sql, read_row).await
}

fn read_row(row: &mut Row) -> Result<FoundRow, MyError> {
    let tag: Vec<u8> = take(row, 0)?;
    let key: Vec<u8> = take(row, 1)?;
    Ok(found_row(&tag, &key, take(row, 2)?, take(row, 3)?))
}
