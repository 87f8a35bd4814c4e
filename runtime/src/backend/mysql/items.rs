//! The [`Store`] half of [`MyBackend`].

use async_trait::async_trait;
use mysql_async::{Error as MyError, Row};

use super::{
    MyBackend,
    text::{Hex, NOW, take},
};
use crate::{
    backend::{
        convert::{SWEPT_BY_A_WRITE, key, millis, time_at, vector_bytes, vector_from},
        sql::{DELETE_BATCH, is_live},
    },
    error::Error,
    storage::store::{Address, Entry, Remove, Scan, SetTtl, Span, Store, Swap, Write},
};

#[async_trait]
impl Store for MyBackend {
    async fn write(&self, write: &Write) -> Result<(), Error> {
        if write.ttl().is_some() {
            self.delete_expired(SWEPT_BY_A_WRITE).await?;
        }
        // MySQL assigns from left to right, so `created_ms` comes first, to see the old expiry.
        let sql = format!(
            "INSERT INTO {} (created_ms, updated_ms, expires_ms, embedding, body, address)
             VALUES ({NOW}, {NOW}, {NOW} + CAST(? AS SIGNED), ?, ?, ?)
             ON DUPLICATE KEY UPDATE created_ms = IF(expires_ms <= {NOW}, {NOW}, created_ms), \
             updated_ms = {NOW},
                 expires_ms = VALUES(expires_ms), embedding = VALUES(embedding), body = \
             VALUES(body)",
            self.pool.items_table()
        );
        let params = [
            write.ttl().map(millis).into(),
            write.vector().map(vector_bytes).into(),
            write.bytes().into(),
            key(write.address()).into(),
        ];
        self.pool.execute(&sql, &params).await.map(drop)
    }

    async fn swap(&self, swap: &Swap) -> Result<bool, Error> {
        let sql = format!(
            "UPDATE {} SET body = ? WHERE address = ? AND body = ? AND {}",
            self.pool.items_table(),
            is_live(NOW)
        );
        let params = [swap.bytes(), key(swap.address()), swap.expected()].map(Into::into);
        Ok(self.pool.execute(&sql, &params).await? > 0)
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, Error> {
        let body = if scan.wants_bytes() { "body" } else { "''" };
        let embedding = if scan.wants_vectors() {
            "embedding"
        } else {
            "NULL"
        };
        let table = self.pool.items_table();
        let is_within = is_within(scan.span());
        let is_live = is_live(NOW);
        let limit = scan.limit();
        let sql = format!(
            "SELECT address, created_ms, updated_ms, expires_ms, {body}, {embedding} FROM {table} \
             FORCE INDEX (PRIMARY)
             WHERE {is_within} AND {is_live} ORDER BY address LIMIT {limit}"
        );
        self.pool.query(&sql, entry).await
    }

    async fn remove(&self, remove: &Remove) -> Result<u64, Error> {
        let is_within = is_within(remove.span());
        let count = self
            .delete_all(&format!("{is_within} AND {}", is_live(NOW)))
            .await?;
        // Expired rows go too, uncounted: whoever deletes a user's items wants none left in the
        // table.
        self.delete_all(&format!("{is_within} AND expires_ms <= {NOW}"))
            .await?;
        Ok(count)
    }

    async fn set_ttl(&self, set: &SetTtl) -> Result<bool, Error> {
        let expiry = set
            .ttl()
            .map_or("NULL".into(), |ttl| format!("{NOW} + {}", millis(ttl)));
        let table = self.pool.items_table();
        let address = Hex(key(set.address()));
        let is_live = is_live(NOW);
        let sql = format!(
            "UPDATE {table} SET expires_ms = {expiry} WHERE address = {address} AND {is_live}"
        );
        Ok(self.pool.execute(&sql, &[]).await? > 0)
    }

    async fn sweep(&self) -> Result<(), Error> {
        while self.delete_expired(DELETE_BATCH).await? == DELETE_BATCH {}
        Ok(())
    }
}

impl MyBackend {
    async fn delete_expired(&self, at_most: u64) -> Result<u64, Error> {
        let table = self.pool.items_table();
        let sql = format!(
            "DELETE FROM {table} WHERE expires_ms <= {NOW} ORDER BY expires_ms LIMIT {at_most}"
        );
        self.pool.execute(&sql, &[]).await
    }

    /// Deletes in batches, each a transaction of its own, and counts the rows.
    async fn delete_all(&self, condition: &str) -> Result<u64, Error> {
        let sql = format!(
            "DELETE FROM {} WHERE {condition} ORDER BY address LIMIT {DELETE_BATCH}",
            self.pool.items_table()
        );
        let mut count = 0;
        loop {
            let deleted = self.pool.execute(&sql, &[]).await?;
            count += deleted;
            if deleted < DELETE_BATCH {
                return Ok(count);
            }
        }
    }
}

fn is_within(span: &Span) -> String {
    let start = Hex(key(span.start()));
    let end = Hex(key(span.end()));
    format!("address >= {start} AND address < {end}")
}

fn entry(row: &mut Row) -> Result<Entry, MyError> {
    Ok(Entry {
        address: Address::new(String::from_utf8_lossy(&take::<Vec<u8>>(row, 0)?)),
        bytes: take(row, 4)?,
        created_at: time_at(take(row, 1)?),
        updated_at: time_at(take(row, 2)?),
        vector: take::<Option<Vec<u8>>>(row, 5)?.map(vector_from),
        expires_at: take::<Option<i64>>(row, 3)?.map(time_at),
    })
}
