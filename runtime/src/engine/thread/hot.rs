//! Recently used threads, kept decoded so that a turn does not cost its whole history.

use std::{any::Any, sync::Mutex};

use super::load::LoadedThread;
use crate::{
    state::GraphState,
    storage::checkpoint::{ThreadId, Version},
    util::{fifo_map::FifoMap, sync::lock},
};

/// The most that the cache holds, counted as the bytes of the records that its threads were built
/// from.
const MAX_BYTES: u64 = 256 << 20;

/// The threads of one app, which all have the same type of state. That is erased, so that the cache
/// is compiled only once.
pub(crate) struct HotThreads {
    pub(crate) capacity: usize,
    cache: Mutex<HotCache>,
}

#[derive(Default)]
struct HotCache {
    threads: FifoMap<ThreadId, CachedThread>,
    bytes: u64,
}

/// A thread as of one version of its head. A later version can be loaded on top of it.
struct CachedThread {
    version: Version,
    bytes: u64,
    loaded: Box<dyn Any + Send>,
}

impl HotCache {
    fn get(&self, thread: &ThreadId, version: Version) -> Option<&CachedThread> {
        let entry = self.threads.get(thread)?;
        (entry.version == version).then_some(entry)
    }

    fn remove(&mut self, thread: &ThreadId) -> Option<CachedThread> {
        let entry = self.threads.remove(thread)?;
        self.bytes -= entry.bytes;
        Some(entry)
    }
}

impl HotThreads {
    pub(crate) fn new(capacity: usize) -> Self {
        Self {
            capacity,
            cache: Mutex::default(),
        }
    }

    pub(super) fn take<S: GraphState>(
        &self,
        thread: &ThreadId,
    ) -> Option<(Version, LoadedThread<S>)> {
        let entry = lock(&self.cache).remove(thread)?;
        Some((entry.version, *entry.loaded.downcast().ok()?))
    }

    pub(super) fn share<S: GraphState>(
        &self,
        thread: &ThreadId,
        version: Version,
    ) -> Option<LoadedThread<S>> {
        let cache = lock(&self.cache);
        let loaded = &cache.get(thread, version)?.loaded;
        loaded.downcast_ref().map(LoadedThread::share)
    }

    pub(super) fn contains(&self, thread: &ThreadId, version: Version) -> bool {
        lock(&self.cache).get(thread, version).is_some()
    }

    pub(super) fn put<S: GraphState>(
        &self,
        thread: &ThreadId,
        version: Version,
        loaded: LoadedThread<S>,
    ) {
        let entry = CachedThread {
            version,
            bytes: (loaded.tip.base_bytes + loaded.tip.tail_bytes) * loaded.state.copies(),
            loaded: Box::new(loaded),
        };
        self.insert(thread, entry);
    }

    fn insert(&self, thread: &ThreadId, entry: CachedThread) {
        // This is declared before the guard, so that large states are freed after the lock is
        // released.
        let mut evicted = Vec::new();
        let mut cache = lock(&self.cache);
        evicted.extend(cache.remove(thread));
        cache.bytes += entry.bytes;
        cache.threads.put(thread.clone(), entry);
        while (cache.threads.len() > self.capacity || cache.bytes > MAX_BYTES)
            && let Some(oldest) = cache.threads.remove_oldest()
        {
            cache.bytes -= oldest.bytes;
            evicted.push(oldest);
        }
    }

    pub(super) fn forget(&self, thread: &ThreadId) {
        // The entry is bound, so that it is freed after the lock is released.
        let _entry = lock(&self.cache).remove(thread);
    }
}
