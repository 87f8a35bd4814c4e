//! Threads in this process's memory.

use std::{
    collections::BTreeMap,
    fmt,
    ops::Bound,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use tokio::time::Instant;

use super::memory_items::Items;
use crate::{
    checkpoint::{Checkpointer, Commit, Committed, Delete, Head, List, Read, Record, Replace, Status, ThreadId},
    error::Error,
    guard::lock,
};

/// Keeps threads, and the items of a [store](crate::store), until the process ends. Clones share them.
///
/// It stores the same bytes as a database, and each call decodes its thread from them, so tests meet the failures
/// of production. For long threads, [`App::with_hot_threads`](crate::App::with_hot_threads) saves that decoding.
#[derive(Clone, Default)]
pub struct Memory {
    threads: Arc<Mutex<BTreeMap<ThreadId, Stored>>>,
    pub(super) items: Arc<Mutex<Items>>,
}

struct Stored {
    head: Head,
    lease_ends: Instant,
    records: Vec<Box<[u8]>>,
}

impl Stored {
    fn head(&self) -> Head {
        Head { status: self.head.status.given_lease(self.lease_ends <= Instant::now()), ..self.head }
    }
}

impl Memory {
    /// An empty one.
    pub fn new() -> Self {
        Self::default()
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memory").field("threads", &lock(&self.threads).len()).finish()
    }
}

#[async_trait]
impl Checkpointer for Memory {
    async fn head(&self, thread: &ThreadId) -> Result<Option<Head>, Error> {
        Ok(lock(&self.threads).get(thread).map(Stored::head))
    }

    async fn read(&self, read: &Read) -> Result<Vec<Record>, Error> {
        let threads = lock(&self.threads);
        let Some(stored) =
            threads.get(read.thread()).filter(|stored| stored.head.version.incarnation == read.incarnation())
        else {
            return Ok(Vec::new());
        };
        let ((from, to), Head { first, version, .. }) = (read.sequences().into_inner(), stored.head);
        let record = |sequence: u64| Record::new(sequence, stored.records[(sequence - first) as usize].to_vec());
        Ok((from.max(first)..=to.min(version.sequence)).map(record).collect())
    }

    async fn commit(&self, commit: &Commit) -> Result<Committed, Error> {
        let mut threads = lock(&self.threads);
        let stored = threads.get_mut(commit.thread());
        if let Some(outcome) = commit.outcome_without_writing(stored.as_ref().map(|stored| stored.head.version)) {
            return Ok(outcome);
        }
        let first = stored.as_ref().map_or(1, |stored| stored.head.first);
        let head = Head::new(commit.version(), first, commit.base(), commit.status(), SystemTime::now());
        let lease_ends = Instant::now() + commit.lease();
        let records = commit.records().map(|(_, bytes)| bytes.into());
        match stored {
            Some(stored) => {
                (stored.head, stored.lease_ends) = (head, lease_ends);
                stored.records.extend(records);
            }
            None => {
                _ = threads.insert(commit.thread().clone(), Stored { head, lease_ends, records: records.collect() })
            }
        }
        Ok(Committed::Stored)
    }

    async fn replace(&self, replace: &Replace) -> Result<Committed, Error> {
        let mut threads = lock(&self.threads);
        let current = threads.get(replace.thread()).map(|stored| stored.head.version);
        Ok(replace.outcome_without_writing(current).unwrap_or_else(|| {
            let records = replace.records().map(|(_, bytes)| bytes.into()).collect();
            let stored = Stored { head: replace.head(), lease_ends: Instant::now(), records };
            threads.insert(replace.thread().clone(), stored);
            Committed::Stored
        }))
    }

    async fn renew(&self, thread: &ThreadId, epoch: u64, lease: Duration) -> Result<bool, Error> {
        let mut threads = lock(&self.threads);
        let held = |stored: &&mut Stored| stored.head.version.epoch == epoch && stored.head.status == Status::Running;
        Ok(threads.get_mut(thread).filter(held).map(|stored| stored.lease_ends = Instant::now() + lease).is_some())
    }

    async fn list(&self, list: &List) -> Result<Vec<(ThreadId, Head)>, Error> {
        let threads = lock(&self.threads);
        let after = list.after().map_or(Bound::Unbounded, Bound::Excluded);
        let heads = threads.range((after, Bound::Unbounded)).map(|(id, stored)| (id.clone(), stored.head()));
        let wanted = heads.filter(|(_, head)| list.status().is_none_or(|status| head.status == status));
        Ok(wanted.take(list.limit().unwrap_or(usize::MAX)).collect())
    }

    async fn delete(&self, delete: &Delete) -> Result<bool, Error> {
        let mut threads = lock(&self.threads);
        let is_meant = |stored: &Stored| delete.expected().is_none_or(|version| version == stored.head.version);
        Ok(threads.get(delete.thread()).is_some_and(is_meant) && threads.remove(delete.thread()).is_some())
    }

    fn keeps_threads_hot(&self) -> bool {
        false
    }
}
