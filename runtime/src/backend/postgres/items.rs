//! The [`Store`] half of [`PgBackend`].

use async_trait::async_trait;
use tokio_postgres::types::Type;

use super::{
    PgBackend, nearest,
    query::{NOW, bytea, entry, int8},
};
use crate::{
    backend::{
        convert::{SWEPT_BY_A_WRITE, key, millis, signed},
        sql::{DELETE_BATCH, is_live},
    },
    error::Error,
    storage::store::{Entry, Nearest, Remove, Scan, SetTtl, Store, Swap, Write},
};

#[async_trait]
impl Store for PgBackend {
    async fn write(&self, write: &Write) -> Result<(), Error> {
        let table = self.pool.items_table();
        let mut sweep = String::new();
        if write.ttl().is_some() {
            // The sweep spares the written row, because one statement must not change a row twice.
            let delete = delete_expired(&table, "address <> $1", SWEPT_BY_A_WRITE);
            sweep = format!("WITH swept AS ({delete})");
        }
        let sql = format!(
            "{sweep} INSERT INTO {table} AS item (address, created_ms, updated_ms, expires_ms, \
             body, embedding, dimensions, norm)
             VALUES ($1, {NOW}, {NOW}, {NOW} + $2, $3, $4, cardinality($4), $5)
             ON CONFLICT (address) DO UPDATE SET
                 created_ms = CASE WHEN item.expires_ms <= excluded.created_ms THEN \
             excluded.created_ms ELSE item.created_ms END,
                 updated_ms = excluded.updated_ms, expires_ms = excluded.expires_ms, body = \
             excluded.body,
                 embedding = excluded.embedding, dimensions = excluded.dimensions, norm = \
             excluded.norm"
        );
        let address = key(write.address());
        let ttl = write.ttl().map(millis);
        let params = [
            bytea(&address),
            int8(&ttl),
            bytea(&write.bytes),
            (&write.vector, Type::FLOAT4_ARRAY),
            (&write.vector().map(nearest::norm), Type::FLOAT8),
        ];
        self.pool.finds(&sql, &params).await.map(drop)
    }

    async fn swap(&self, swap: &Swap) -> Result<bool, Error> {
        let table = self.pool.items_table();
        let is_live = is_live(NOW);
        let sql = format!(
            "UPDATE {table} SET body = $3 WHERE address = $1 AND body = $2 AND {is_live} \
             RETURNING TRUE"
        );
        let address = key(swap.address());
        let params = [bytea(&address), bytea(&swap.expected), bytea(&swap.bytes)];
        self.pool.finds(&sql, &params).await
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, Error> {
        let body = if scan.wants_bytes() {
            "body"
        } else {
            "''::bytea"
        };
        let embedding = if scan.wants_vectors() {
            "embedding"
        } else {
            "NULL::real[]"
        };
        let sql = format!(
            "SELECT address, created_ms, updated_ms, expires_ms, {body}, {embedding} FROM {}
             WHERE address >= $1 AND address < $2 AND {} ORDER BY address LIMIT $3",
            self.pool.items_table(),
            is_live(NOW)
        );
        let start = key(scan.span().start());
        let end = key(scan.span().end());
        let limit = signed(scan.limit());
        let params = [bytea(&start), bytea(&end), int8(&limit)];
        self.pool.query(&sql, &params, entry).await
    }

    async fn remove(&self, remove: &Remove) -> Result<u64, Error> {
        // Expired rows go too, uncounted: whoever deletes a user's items wants none left in the
        // table.
        let sql = format!(
            "DELETE FROM {table} WHERE address = ANY (ARRAY (
                 SELECT address FROM {table} WHERE address >= $1 AND address < $2
                 ORDER BY address LIMIT {DELETE_BATCH} FOR UPDATE
             )) RETURNING {}",
            is_live(NOW),
            table = self.pool.items_table()
        );
        let start = key(remove.span().start());
        let end = key(remove.span().end());
        let params = [bytea(&start), bytea(&end)];
        let mut count = 0;
        loop {
            let were_live: Vec<bool> = self.pool.query(&sql, &params, |row| row.try_get(0)).await?;
            count += were_live.iter().copied().map(u64::from).sum::<u64>();
            if (were_live.len() as u64) < DELETE_BATCH {
                return Ok(count);
            }
        }
    }

    async fn set_ttl(&self, set: &SetTtl) -> Result<bool, Error> {
        let table = self.pool.items_table();
        let is_live = is_live(NOW);
        let sql = format!(
            "UPDATE {table} SET expires_ms = {NOW} + $2 WHERE address = $1 AND {is_live} \
             RETURNING TRUE"
        );
        let address = key(set.address());
        let ttl = set.ttl().map(millis);
        self.pool.finds(&sql, &[bytea(&address), int8(&ttl)]).await
    }

    async fn sweep(&self) -> Result<(), Error> {
        let sql =
            delete_expired(&self.pool.items_table(), "TRUE", DELETE_BATCH) + " RETURNING TRUE";
        while self.pool.query(&sql, &[], |_| Ok(())).await?.len() as u64 == DELETE_BATCH {}
        Ok(())
    }

    async fn nearest(&self, request: &Nearest) -> Result<Option<Vec<Entry>>, Error> {
        if let Some(index) = &self.vector_index
            && let Some(entries) = index.search(&self.pool, request).await?
        {
            return Ok(Some(entries));
        }
        match &self.pgvector {
            Some(schema) => nearest::search(&self.pool, schema, request).await,
            None => Ok(None),
        }
    }
}

/// A statement that deletes some expired items. It waits for no lock, so it cannot deadlock with a
/// write.
fn delete_expired(table: &str, condition: &str, at_most: u64) -> String {
    format!(
        "DELETE FROM {table} WHERE address = ANY (ARRAY (
             SELECT address FROM {table} WHERE expires_ms <= {NOW} AND {condition}
             ORDER BY expires_ms LIMIT {at_most} FOR UPDATE SKIP LOCKED
         ))"
    )
}
