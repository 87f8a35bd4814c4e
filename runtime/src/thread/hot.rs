//! Recently used threads, kept decoded so that a turn does not cost its whole history.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Mutex,
};

use super::load::Loaded;
use crate::{
    checkpoint::{ThreadId, Version},
    guard::lock,
    state::GraphState,
};

/// The cache also ends at this many bytes, counted as the records that its threads were built from.
const MAX_BYTES: u64 = 256 << 20;

/// An entry counts only for the very version of the head that it was made at.
pub(crate) struct HotThreads<S> {
    capacity: usize,
    shelf: Mutex<Shelf<S>>,
}

struct Shelf<S> {
    entries: HashMap<ThreadId, Entry<S>>,
    by_age: BTreeMap<u64, ThreadId>,
    puts: u64,
    bytes: u64,
}

struct Entry<S> {
    version: Version,
    loaded: Loaded<S>,
    number: u64,
}

fn weight<S>(loaded: &Loaded<S>) -> u64 {
    loaded.chain.base_bytes + loaded.chain.tail_bytes
}

impl<S> Shelf<S> {
    fn remove(&mut self, thread: &ThreadId) -> Option<Entry<S>> {
        let entry = self.entries.remove(thread)?;
        self.by_age.remove(&entry.number);
        self.bytes -= weight(&entry.loaded);
        Some(entry)
    }
}

impl<S: GraphState> HotThreads<S> {
    pub(crate) fn new(capacity: usize) -> Self {
        Self {
            capacity,
            shelf: Mutex::new(Shelf { entries: HashMap::new(), by_age: BTreeMap::new(), puts: 0, bytes: 0 }),
        }
    }

    pub(super) fn take(&self, thread: &ThreadId, version: Version) -> Option<Loaded<S>> {
        let entry = lock(&self.shelf).remove(thread)?;
        (entry.version == version).then_some(entry.loaded)
    }

    pub(super) fn share(&self, thread: &ThreadId, version: Version) -> Option<Loaded<S>> {
        lock(&self.shelf).entries.get(thread).filter(|entry| entry.version == version).map(|entry| entry.loaded.share())
    }

    pub(super) fn put(&self, thread: &ThreadId, version: Version, loaded: Loaded<S>) {
        // Declared first, so that large states are freed after the lock.
        let mut evicted = Vec::new();
        let mut shelf = lock(&self.shelf);
        evicted.extend(shelf.remove(thread));
        shelf.puts += 1;
        shelf.bytes += weight(&loaded);
        let number = shelf.puts;
        shelf.by_age.insert(number, thread.clone());
        shelf.entries.insert(thread.clone(), Entry { version, loaded, number });
        while (shelf.entries.len() > self.capacity || shelf.bytes > MAX_BYTES)
            && let Some((_, oldest)) = shelf.by_age.pop_first()
        {
            evicted.extend(shelf.remove(&oldest));
        }
    }

    pub(super) fn forget(&self, thread: &ThreadId) {
        let _entry = lock(&self.shelf).remove(thread);
    }
}
