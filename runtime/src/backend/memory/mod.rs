//! Threads and items in this process's memory.
//!
//! Each operation holds one lock from start to end and never awaits. So it is atomic, and a dropped
//! future has done all of it or nothing.

mod items;
mod rows;

use std::{
    collections::BTreeMap,
    fmt,
    ops::Bound,
    sync::{Arc, Mutex},
    time::SystemTime,
};

use async_trait::async_trait;
use tokio::time::Instant;

use self::{items::Items, rows::Rows};
use crate::{
    error::Error,
    storage::{
        checkpoint::{
            Checkpointer, Commit, Committed, Delete, Head, Internal, List, Read, Record, Renew,
            Replace, StoredHead, ThreadId,
            rows::{FindRows, FoundRow, WriteRow},
        },
        store::{Entry, Remove, Scan, SetTtl, Store, Swap, Write},
    },
    util::sync::lock,
};

/// Keeps threads, and the items of a [store](crate::storage::store), until the process ends. Clones
/// share them.
///
/// It stores the same bytes as a database, and each call decodes its thread from them, so tests
/// meet the failures of production. For long threads,
/// [`App::with_hot_threads`](crate::App::with_hot_threads) saves that decoding.
///
/// ```
/// use stategraph::prelude::*;
/// # fn reply(_: &MessagesState) -> MessagesStateUpdate { MessagesState::update() }
/// # graph! { Chat<MessagesState> { nodes { reply } START -> reply -> END; } }
///
/// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
/// let memory = Memory::new();
/// let app = Chat::new().with_checkpointer(memory.clone()).with_store(memory);
/// app.thread("a").invoke(MessagesState::update()).await?.done()?;
/// assert_eq!(app.threads().await?[0].id(), "a");
/// # Ok(()) }
/// ```
#[derive(Clone, Default)]
pub struct Memory {
    threads: Arc<Mutex<BTreeMap<ThreadId, MemoryThread>>>,
    items: Arc<Mutex<Items>>,
    rows: Arc<Mutex<Rows>>,
}

struct MemoryThread {
    head: StoredHead,
    /// Decides in place of `head.lease_ends_at`. It is on tokio's clock, so that a test can skip
    /// ahead.
    lease_ends: Instant,
    /// The records one after the other, and where each ends.
    log: Vec<u8>,
    ends: Vec<usize>,
}

impl MemoryThread {
    fn new<'a>(
        head: StoredHead,
        lease_ends: Instant,
        records: impl Iterator<Item = (u64, &'a [u8])>,
    ) -> Self {
        let mut stored = Self {
            head,
            lease_ends,
            log: Vec::new(),
            ends: Vec::new(),
        };
        stored.append(records);
        stored
    }

    fn append<'a>(&mut self, records: impl Iterator<Item = (u64, &'a [u8])>) {
        for (_, bytes) in records {
            self.log.extend_from_slice(bytes);
            self.ends.push(self.log.len());
        }
    }

    fn record(&self, sequence: u64) -> Record {
        let index = (sequence - self.head.first) as usize;
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        Record::new(sequence, self.log[start..self.ends[index]].to_vec())
    }

    fn head(&self) -> Head {
        let has_lapsed = self.lease_ends <= Instant::now();
        Head {
            status: self.head.status.given_lease(has_lapsed),
            ..self.head.as_of(self.head.updated_at)
        }
    }
}

impl Memory {
    /// A backend with no threads and no items.
    pub fn new() -> Self {
        Self::default()
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memory")
            .field("threads", &lock(&self.threads).len())
            .finish()
    }
}

#[async_trait]
impl Checkpointer for Memory {
    async fn head(&self, thread: &ThreadId) -> Result<Option<Head>, Error> {
        Ok(lock(&self.threads).get(thread).map(MemoryThread::head))
    }

    async fn read(&self, read: &Read) -> Result<Vec<Record>, Error> {
        let threads = lock(&self.threads);
        let stored = match threads.get(read.thread()) {
            Some(stored) if stored.head.version.incarnation == read.incarnation() => stored,
            _ => return Ok(Vec::new()),
        };
        let (from, to) = read.sequences().into_inner();
        let sequences = from.max(stored.head.first)..=to.min(stored.head.version.sequence);
        Ok(sequences.map(|sequence| stored.record(sequence)).collect())
    }

    async fn commit(&self, commit: &Commit) -> Result<Committed, Error> {
        let mut threads = lock(&self.threads);
        let stored = threads.get_mut(commit.thread());
        let current = stored.as_ref().map(|stored| stored.head);
        if let Some(outcome) = commit.outcome_without_writing(current.map(|head| head.version)) {
            return Ok(outcome);
        }
        let head = commit.head(current, SystemTime::now());
        let lease_ends = Instant::now() + commit.lease();
        if let Some(stored) = stored {
            stored.head = head;
            stored.lease_ends = lease_ends;
            stored.append(commit.records());
        } else {
            let stored = MemoryThread::new(head, lease_ends, commit.records());
            threads.insert(commit.thread().clone(), stored);
        }
        Ok(Committed::Stored)
    }

    async fn replace(&self, replace: &Replace) -> Result<Committed, Error> {
        let mut threads = lock(&self.threads);
        let current = threads
            .get(replace.thread())
            .map(|stored| stored.head.version);
        if let Some(outcome) = replace.outcome_without_writing(current) {
            return Ok(outcome);
        }
        let stored = MemoryThread::new(replace.head(), Instant::now(), replace.records());
        threads.insert(replace.thread().clone(), stored);
        Ok(Committed::Stored)
    }

    async fn renew(&self, renew: &Renew) -> Result<bool, Error> {
        match lock(&self.threads).get_mut(renew.thread()) {
            Some(stored) if renew.applies_to(stored.head) => {
                stored.lease_ends = Instant::now() + renew.lease();
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    async fn list(&self, list: &List) -> Result<Vec<(ThreadId, Head)>, Error> {
        let threads = lock(&self.threads);
        let after = list.after().map_or(Bound::Unbounded, Bound::Excluded);
        let heads = threads
            .range((after, Bound::Unbounded))
            .map(|(id, stored)| (id.clone(), stored.head()));
        let wanted = heads.filter(|(id, head)| list.includes(id, *head));
        Ok(wanted.take(list.limit().unwrap_or(usize::MAX)).collect())
    }

    async fn delete(&self, delete: &Delete) -> Result<bool, Error> {
        let mut threads = lock(&self.threads);
        match threads.get(delete.thread()) {
            Some(stored) if delete.applies_to(stored.head.version) => {
                threads.remove(delete.thread());
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    async fn write_row(&self, write: &WriteRow) -> Result<Committed, Error> {
        Ok(lock(&self.rows).write(write))
    }

    async fn find_rows(&self, find: &FindRows) -> Result<Vec<FoundRow>, Error> {
        Ok(lock(&self.rows).find(find))
    }

    fn is_memory(&self, _: Internal) -> bool {
        true
    }

    fn is_built_in(&self, _: Internal) -> bool {
        true
    }
}

#[async_trait]
impl Store for Memory {
    async fn write(&self, write: &Write) -> Result<(), Error> {
        lock(&self.items).live().write(write);
        Ok(())
    }

    async fn swap(&self, swap: &Swap) -> Result<bool, Error> {
        Ok(lock(&self.items).live().swap(swap))
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, Error> {
        Ok(lock(&self.items).live().scan(scan))
    }

    async fn remove(&self, remove: &Remove) -> Result<u64, Error> {
        Ok(lock(&self.items).live().remove(remove.span()))
    }

    async fn set_ttl(&self, set: &SetTtl) -> Result<bool, Error> {
        Ok(lock(&self.items).live().set_ttl(set))
    }

    async fn sweep(&self) -> Result<(), Error> {
        lock(&self.items).live();
        Ok(())
    }
}
