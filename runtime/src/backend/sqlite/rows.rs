//! The rows of a [`Sqlite`]. A write runs in a transaction that holds the file's write lock.

use std::collections::BTreeSet;

use rusqlite::{Connection, OptionalExtension, Result, Row, params, types::Type};

use super::Sqlite;
use crate::{
    backend::convert::{found_row, signed},
    error::Error,
    storage::checkpoint::{
        Committed,
        rows::{FindRows, FoundRow, WriteRow},
    },
};

impl Sqlite {
    pub(super) async fn require_row_tables(&self) -> Result<(), Error> {
        let exist = || {
            self.worker.read((), |db, ()| {
                let sql = "SELECT count(*) > 0 FROM sqlite_master WHERE name = 'stategraph_tags'";
                db.query_row(sql, [], |row| row.get(0))
            })
        };
        let create = self
            .worker
            .write((), |db, ()| db.execute_batch(include_str!("rows.sql")));
        self.row_tables.require(exist, create).await
    }
}

/// What a write needs of the row that it replaces.
struct ExistingRow {
    id: i64,
    revision: u64,
    tags: BTreeSet<String>,
}

pub(super) fn write(db: &Connection, write: &WriteRow) -> Result<Committed> {
    let name = write.key().as_bytes();
    let existing = db
        .prepare_cached("SELECT id, revision, tags FROM stategraph_rows WHERE name = ?1")?
        .query_row([name], existing_row)
        .optional()?;
    let current_revision = existing.as_ref().map(|row| row.revision);
    if let Some(outcome) = write.outcome_without_writing(current_revision) {
        return Ok(outcome);
    }
    let mut new_tags: BTreeSet<&str> = write.tags().iter().map(String::as_str).collect();
    if let Some(existing) = &existing {
        let mut remove_tag = db.prepare_cached("DELETE FROM stategraph_tags WHERE tag = ?1")?;
        // A tag that stays is left alone, because each is on a page of its own that would be written.
        for tag in &existing.tags {
            if !new_tags.remove(tag.as_str()) {
                remove_tag.execute([tag.as_bytes()])?;
            }
        }
    }
    let Some(revision) = write.revision() else {
        db.prepare_cached("DELETE FROM stategraph_rows WHERE name = ?1")?
            .execute([name])?;
        return Ok(Committed::Stored);
    };
    let tags = serde_json::to_string(write.tags())
        .map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))?;
    db.prepare_cached(
        "INSERT INTO stategraph_rows (name, revision, tags, body) VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT (name) DO UPDATE SET revision = ?2, tags = ?3, body = ?4",
    )?
    .execute(params![name, revision.cast_signed(), tags, write.bytes()])?;
    let id = existing.map_or_else(|| db.last_insert_rowid(), |row| row.id);
    let mut add_tag =
        db.prepare_cached("INSERT OR REPLACE INTO stategraph_tags VALUES (?1, ?2)")?;
    for tag in new_tags {
        add_tag.execute(params![tag.as_bytes(), id])?;
    }
    Ok(Committed::Stored)
}

fn existing_row(row: &Row<'_>) -> Result<ExistingRow> {
    let tags = serde_json::from_str(row.get_ref(2)?.as_str()?)
        .map_err(|cause| rusqlite::Error::FromSqlConversionFailure(2, Type::Text, cause.into()))?;
    Ok(ExistingRow {
        id: row.get(0)?,
        revision: row.get::<_, i64>(1)?.cast_unsigned(),
        tags,
    })
}

pub(super) fn find(db: &Connection, find: &FindRows) -> Result<Vec<FoundRow>> {
    let start = find.start().as_bytes();
    let end = find.end().as_bytes();
    // A cross join keeps its order, so the tags are always the outer loop.
    db.prepare_cached(
        "SELECT tag, name, revision, iif(?4, body, NULL)
         FROM stategraph_tags CROSS JOIN stategraph_rows ON id = row_id
         WHERE tag >= ?1 AND tag < ?2 ORDER BY tag LIMIT ?3",
    )?
    .query_map(
        params![start, end, signed(find.limit()), find.wants_bytes()],
        read_row,
    )?
    .collect()
}

fn read_row(row: &Row<'_>) -> Result<FoundRow> {
    let bytes = |column| {
        row.get_ref(column)
            .map(|value| value.as_bytes().unwrap_or_default())
    };
    Ok(found_row(
        bytes(0)?,
        bytes(1)?,
        row.get(2)?,
        bytes(3)?.to_vec(),
    ))
}
