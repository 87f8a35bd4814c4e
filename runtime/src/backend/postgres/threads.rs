//! The [`Checkpointer`] half of [`PgBackend`].
//!
//! A commit, a replace or a delete is one call of a function from `schema_1.sql`, and so atomic.
//! Only a write too large for one statement opens a transaction. If its future is dropped, the pool
//! closes the connection, and the server rolls that transaction back.

use async_trait::async_trait;
use tokio_postgres::{Client, Error as PgError, Row, types::Type};

use super::{
    PgBackend,
    query::{NOW, bytea, int8},
    rows,
};
use crate::{
    backend::{
        convert::{millis, signed},
        head_row::{HeadRow, columns, name, reads_as},
        server::{ServerSettings, retry_swap},
        sql::change::{ChangeKind, SqlChange, numbers},
    },
    error::Error,
    storage::checkpoint::{
        Checkpointer, Commit, Committed, Delete, Head, List, Read, Record, Renew, Replace,
        ThreadId,
        rows::{FindRows, FoundRow, WriteRow},
    },
};

/// The most bytes of records in one statement, unless a single record is larger. A message holds
/// only 1 GiB, and is copied on its way.
const BATCH_BYTES: usize = 16 << 20;

#[async_trait]
impl Checkpointer for PgBackend {
    async fn head(&self, thread: &ThreadId) -> Result<Option<Head>, Error> {
        let prefix = self.pool.prefix();
        let columns = columns(NOW);
        let sql = format!("SELECT {columns} FROM {prefix}_threads WHERE name = $1");
        let mut rows = self
            .pool
            .query(&sql, &[bytea(&name(thread))], head_row)
            .await?;
        rows.pop().map(HeadRow::into_head).transpose()
    }

    async fn read(&self, read: &Read) -> Result<Vec<Record>, Error> {
        let prefix = self.pool.prefix();
        let sql = format!(
            "SELECT sequence, body FROM {prefix}_records
             WHERE thread = (SELECT id FROM {prefix}_threads WHERE name = $1 AND incarnation = $2)
                 AND sequence BETWEEN $3 AND $4 ORDER BY sequence"
        );
        let name = name(read.thread());
        let (first, last) = read.sequences().into_inner();
        let [incarnation, first, last] = [read.incarnation(), first, last].map(signed);
        let params = [bytea(&name), int8(&incarnation), int8(&first), int8(&last)];
        let record = |row: &Row| {
            let sequence: i64 = row.try_get(0)?;
            Ok(Record::new(sequence.cast_unsigned(), row.try_get(1)?))
        };
        self.pool.query(&sql, &params, record).await
    }

    async fn commit(&self, commit: &Commit) -> Result<Committed, Error> {
        self.swap_head(&SqlChange::commit(commit)).await
    }

    async fn replace(&self, replace: &Replace) -> Result<Committed, Error> {
        self.swap_head(&SqlChange::replace(replace)).await
    }

    async fn renew(&self, renew: &Renew) -> Result<bool, Error> {
        let sql = format!(
            "UPDATE {}_threads SET lease_ends_ms = {NOW} + $3
             WHERE name = $1 AND epoch = $2 AND status = 'running' RETURNING TRUE",
            self.pool.prefix()
        );
        let name = name(renew.thread());
        let epoch = signed(renew.epoch());
        let lease = millis(renew.lease());
        let params = [bytea(&name), int8(&epoch), int8(&lease)];
        self.pool.finds(&sql, &params).await
    }

    async fn list(&self, list: &List) -> Result<Vec<(ThreadId, Head)>, Error> {
        let prefix = self.pool.prefix();
        let columns = columns(NOW);
        let is_wanted = reads_as(list.status(), NOW);
        let sql = format!(
            "SELECT {columns} FROM {prefix}_threads WHERE name > $1 AND {is_wanted} ORDER BY name \
             LIMIT $2"
        );
        let after = list.after().map(name).unwrap_or_default();
        let limit = list.limit().map(signed);
        let params = [bytea(&after), int8(&limit)];
        let rows = self.pool.query(&sql, &params, head_row).await?;
        rows.into_iter().map(HeadRow::decode).collect()
    }

    async fn delete(&self, delete: &Delete) -> Result<bool, Error> {
        let sql = format!("SELECT WHERE {}_delete($1, $2, $3, $4)", self.pool.prefix());
        let name = name(delete.thread());
        let [incarnation, epoch, sequence] = nullable(delete.expected().map(numbers));
        let params = [
            bytea(&name),
            int8(&incarnation),
            int8(&epoch),
            int8(&sequence),
        ];
        self.pool.finds(&sql, &params).await
    }

    async fn write_row(&self, write: &WriteRow) -> Result<Committed, Error> {
        rows::write(self, write).await
    }

    async fn find_rows(&self, find: &FindRows) -> Result<Vec<FoundRow>, Error> {
        rows::find(self, find).await
    }
}

impl PgBackend {
    async fn swap_head(&self, change: &SqlChange<'_>) -> Result<Committed, Error> {
        let pool = &self.pool;
        retry_swap(&pool.label, pool.settings.timeout, || async {
            let mut loan = pool.lend().await?;
            let is_stored = write(&loan.connection().client, &pool.settings, change).await;
            loan.end(is_stored)
        })
        .await
    }
}

/// Says whether the change is stored, by this attempt or by an earlier one.
async fn write(
    client: &Client,
    settings: &ServerSettings,
    change: &SqlChange<'_>,
) -> Result<bool, PgError> {
    let prefix = &settings.prefix;
    let mut rest = change.records.as_slice();
    if batch_size(rest) == rest.len() {
        return call_swap(client, prefix, change, Some(rest)).await;
    }
    // A worker that stalls must not keep the head locked, and this timeout does not run in the
    // middle of an upload. So the records go first, under the negated id of the server's process,
    // and the swap, which locks the head, then moves them to the thread.
    let timeout = settings.timeout.as_millis().max(1);
    let begin = format!("BEGIN; SET LOCAL idle_in_transaction_session_timeout = {timeout}");
    client.batch_execute(&begin).await?;
    let upload = format!(
        "INSERT INTO {prefix}_records
         SELECT -pg_backend_pid(), $1 + place, body FROM unnest($2) WITH ORDINALITY AS given \
         (body, place)"
    );
    while !rest.is_empty() {
        let before = change.preceding() + signed(change.records.len() - rest.len());
        let (batch, later) = rest.split_at(batch_size(rest));
        let params = [int8(&before), (&batch, Type::BYTEA_ARRAY)];
        client.execute_typed(&upload, &params).await?;
        rest = later;
    }
    let is_stored = call_swap(client, prefix, change, None).await?;
    client.batch_execute("COMMIT").await?;
    Ok(is_stored)
}

/// Calls the SQL function that swaps the head. Without `records`, it takes the uploaded ones.
async fn call_swap(
    client: &Client,
    prefix: &str,
    change: &SqlChange<'_>,
    records: Option<&[&[u8]]>,
) -> Result<bool, PgError> {
    let sql =
        format!("SELECT {prefix}_swap($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)");
    let expected = nullable(change.expected);
    let (lease_ms, first, updated_ms) = match change.kind {
        ChangeKind::Append { lease_ms } => (Some(lease_ms), None, None),
        ChangeKind::Replace { first, updated_ms } => (None, Some(first), Some(updated_ms)),
    };
    let params = [
        bytea(&change.name),
        int8(&expected[0]),
        int8(&expected[1]),
        int8(&expected[2]),
        int8(&change.version[0]),
        int8(&change.version[1]),
        int8(&change.version[2]),
        int8(&change.base),
        (&change.status, Type::TEXT),
        int8(&lease_ms),
        int8(&first),
        int8(&updated_ms),
        (&records, Type::BYTEA_ARRAY),
    ];
    // All rows are awaited, because a row arrives before its transaction has committed.
    let rows = client.query_typed(&sql, &params).await?;
    rows.first().map_or(Ok(false), |row| row.try_get(0))
}

/// How many of the records go in the next statement.
fn batch_size(records: &[&[u8]]) -> usize {
    let mut bytes = 0;
    for (count, record) in records.iter().enumerate() {
        bytes += record.len() + size_of::<i32>();
        if bytes > BATCH_BYTES {
            return count.max(1);
        }
    }
    records.len()
}

fn nullable(version: Option<[i64; 3]>) -> [Option<i64>; 3] {
    version.map_or([None; 3], |numbers| numbers.map(Some))
}

fn head_row(row: &Row) -> Result<HeadRow, PgError> {
    let mut numbers = [0; _];
    for (column, number) in (2..).zip(&mut numbers) {
        *number = row.try_get::<usize, _>(column)?;
    }
    Ok(HeadRow {
        name: row.try_get(0)?,
        status: row.try_get(1)?,
        numbers,
    })
}
