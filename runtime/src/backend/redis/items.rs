//! The [`Store`] half of [`RedisBackend`].

use std::time::Duration;

use async_trait::async_trait;

use super::{
    RedisBackend, fault,
    keys::Group,
    script::{ITEMS, Request},
};
use crate::{
    backend::convert::{millis, time_at, vector_bytes, vector_from},
    error::Error,
    storage::store::{Address, Entry, Remove, Scan, SetTtl, Span, Store, Swap, Write},
};

/// An address, its bytes and vector, and when it was created, was updated and expires.
type ItemRow = (
    String,
    Option<Vec<u8>>,
    Option<Vec<u8>>,
    i64,
    i64,
    Option<i64>,
);

#[async_trait]
impl Store for RedisBackend {
    async fn write(&self, write: &Write) -> Result<(), Error> {
        let request = self
            .on_items("write")
            .arg((write.address().as_str(), ttl_text(write.ttl())))
            .arg((write.bytes(), write.vector().map(vector_bytes)));
        self.router.query(request).await
    }

    async fn swap(&self, swap: &Swap) -> Result<bool, Error> {
        let args = (swap.address().as_str(), swap.expected(), swap.bytes());
        self.router.query(self.on_items("swap").arg(args)).await
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, Error> {
        let (mut start, end) = bounds(scan.span());
        let mut entries = Vec::new();
        while entries.len() < scan.limit() {
            let request = self
                .on_items("scan")
                .arg((&start, &end, scan.limit() - entries.len()))
                .arg((scan.wants_bytes(), scan.wants_vectors()));
            let (rows, last): (Vec<ItemRow>, Option<String>) = self.router.query(request).await?;
            for row in rows {
                entries.push(entry(row).ok_or_else(|| fault::damaged(&self.router.label))?);
            }
            let Some(last) = last else { break };
            start = format!("({last}");
        }
        Ok(entries)
    }

    async fn remove(&self, remove: &Remove) -> Result<u64, Error> {
        let mut total = 0;
        loop {
            let request = self.on_items("remove").arg(bounds(remove.span()));
            let (count, has_more): (u64, bool) = self.router.query(request).await?;
            total += count;
            if !has_more {
                return Ok(total);
            }
        }
    }

    async fn set_ttl(&self, set: &SetTtl) -> Result<bool, Error> {
        let args = (set.address().as_str(), ttl_text(set.ttl()));
        self.router.query(self.on_items("set_ttl").arg(args)).await
    }

    async fn sweep(&self) -> Result<(), Error> {
        while self.router.query(self.on_items("sweep")).await? {}
        Ok(())
    }
}

impl RedisBackend {
    /// A call of an operation in `lua/items.lua`, to add the arguments to.
    fn on_items(&self, operation: &str) -> Request {
        ITEMS.call(Group::ITEMS, &self.keys.items(), operation)
    }
}

/// The span as a lexical range of Redis, in which `[` includes a bound and `(` excludes it.
fn bounds(span: &Span) -> (String, String) {
    (
        format!("[{}", span.start().as_str()),
        format!("({}", span.end().as_str()),
    )
}

fn ttl_text(ttl: Option<Duration>) -> String {
    ttl.map_or_else(String::new, |ttl| millis(ttl).to_string())
}

fn entry((address, bytes, vector, created, updated, expires): ItemRow) -> Option<Entry> {
    Some(Entry {
        address: Address::new(address),
        bytes: bytes?,
        vector: vector.map(vector_from),
        created_at: time_at(created),
        updated_at: time_at(updated),
        expires_at: expires.map(time_at),
    })
}
