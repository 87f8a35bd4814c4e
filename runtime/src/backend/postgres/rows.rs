//! The rows of a [`PgBackend`]. Each operation is one call of a function in `rows.sql`.

use tokio_postgres::{Error as PgError, Row, types::Type};

use super::{
    PgBackend,
    query::{bytea, int8},
    schema,
};
use crate::{
    backend::convert::{committed, found_row, signed},
    error::Error,
    storage::checkpoint::{
        Committed,
        rows::{FindRows, FoundRow, WriteRow},
    },
};

impl PgBackend {
    pub(super) async fn require_row_tables(&self) -> Result<(), Error> {
        let tags = format!("{}_tags", self.pool.prefix());
        let exist = || schema::may_read(&self.pool, &tags);
        let create = schema::add_row_tables(&self.pool, &tags);
        self.row_tables.require(exist, create).await
    }
}

pub(super) async fn write(db: &PgBackend, write: &WriteRow) -> Result<Committed, Error> {
    db.require_row_tables().await?;
    let prefix = db.pool.prefix();
    let sql = format!("SELECT WHERE {prefix}_write_row($1, $2, $3, $4, $5)");
    let name = write.key().as_bytes();
    let expected = write.expected().map(u64::cast_signed);
    let revision = write.revision().map(u64::cast_signed);
    let tags: Vec<&[u8]> = write.tags().iter().map(String::as_bytes).collect();
    let params = [
        bytea(&name),
        int8(&expected),
        int8(&revision),
        bytea(&write.bytes),
        (&tags, Type::BYTEA_ARRAY),
    ];
    db.pool.finds(&sql, &params).await.map(committed)
}

pub(super) async fn find(db: &PgBackend, find: &FindRows) -> Result<Vec<FoundRow>, Error> {
    db.require_row_tables().await?;
    let prefix = db.pool.prefix();
    let sql = format!("SELECT * FROM {prefix}_find_rows($1, $2, $3, $4)");
    let start = find.start().as_bytes();
    let end = find.end().as_bytes();
    let limit = signed(find.limit());
    let params = [
        bytea(&start),
        bytea(&end),
        int8(&limit),
        (&find.wants_bytes, Type::BOOL),
    ];
    db.pool.query(&sql, &params, read_row).await
}

fn read_row(row: &Row) -> Result<FoundRow, PgError> {
    Ok(found_row(
        row.try_get(0)?,
        row.try_get(1)?,
        row.try_get(2)?,
        row.try_get(3)?,
    ))
}
