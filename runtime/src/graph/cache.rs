//! The results that `#[cache]` keeps, in this process.

use std::{
    any::Any,
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use tokio::time::Instant;

use super::policy::Caching;
use crate::{codec::Blob, guard::lock};

type Cached = Arc<dyn Any + Send + Sync>;

/// Shared by the clones of one graph value.
#[derive(Default)]
pub struct NodeCache(Mutex<HashMap<usize, Shelf>>);

#[derive(Default)]
struct Shelf {
    entries: HashMap<Arc<Blob>, Entry>,
    by_age: BTreeMap<u64, Arc<Blob>>,
    stored: u64,
}

struct Entry {
    result: Cached,
    stored_at: Instant,
    number: u64,
}

impl NodeCache {
    pub(crate) fn get(&self, node: usize, key: &Blob, caching: &Caching) -> Option<Cached> {
        let shelves = lock(&self.0);
        let entry = shelves.get(&node)?.entries.get(key)?;
        caching.ttl.is_none_or(|ttl| entry.stored_at.elapsed() < ttl).then(|| entry.result.clone())
    }

    pub(crate) fn put(&self, node: usize, key: Blob, result: Cached, caching: &Caching) {
        let mut shelves = lock(&self.0);
        let (shelf, key) = (shelves.entry(node).or_default(), Arc::new(key));
        shelf.stored += 1;
        shelf.by_age.insert(shelf.stored, key.clone());
        if let Some(old) = shelf.entries.insert(key, Entry { result, stored_at: Instant::now(), number: shelf.stored })
        {
            shelf.by_age.remove(&old.number);
        }
        while shelf.entries.len() > caching.capacity
            && let Some((_, oldest)) = shelf.by_age.pop_first()
        {
            shelf.entries.remove(&oldest);
        }
    }

    pub(crate) fn clear(&self) {
        lock(&self.0).clear();
    }
}
