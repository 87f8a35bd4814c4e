//! Recently used threads, kept decoded so that a turn does not cost its whole history.

use std::sync::Mutex;

use super::load::LoadedThread;
use crate::{
    state::GraphState,
    storage::checkpoint::{ThreadId, Version},
    util::{fifo_map::FifoMap, sync::lock},
};

/// The most that the cache holds, counted as the bytes of the records that its threads were built
/// from.
const MAX_BYTES: u64 = 256 << 20;

pub(crate) struct HotThreads<S> {
    pub(crate) capacity: usize,
    cache: Mutex<HotCache<S>>,
}

struct HotCache<S> {
    threads: FifoMap<ThreadId, CachedThread<S>>,
    bytes: u64,
}

/// A thread as of one version of its head. A later version can be loaded on top of it.
struct CachedThread<S> {
    version: Version,
    loaded: LoadedThread<S>,
}

impl<S: GraphState> CachedThread<S> {
    fn bytes(&self) -> u64 {
        let LoadedThread { tip, state, .. } = &self.loaded;
        (tip.base_bytes + tip.tail_bytes) * state.copies()
    }
}

impl<S: GraphState> HotCache<S> {
    fn remove(&mut self, thread: &ThreadId) -> Option<CachedThread<S>> {
        let entry = self.threads.remove(thread)?;
        self.bytes -= entry.bytes();
        Some(entry)
    }
}

impl<S: GraphState> HotThreads<S> {
    pub(crate) fn new(capacity: usize) -> Self {
        Self {
            capacity,
            cache: Mutex::new(HotCache {
                threads: FifoMap::default(),
                bytes: 0,
            }),
        }
    }

    pub(super) fn take(&self, thread: &ThreadId) -> Option<(Version, LoadedThread<S>)> {
        let entry = lock(&self.cache).remove(thread)?;
        Some((entry.version, entry.loaded))
    }

    pub(super) fn share(&self, thread: &ThreadId, version: Version) -> Option<LoadedThread<S>> {
        let cache = lock(&self.cache);
        let entry = cache.threads.get(thread)?;
        (entry.version == version).then(|| entry.loaded.share())
    }

    pub(super) fn contains(&self, thread: &ThreadId, version: Version) -> bool {
        let cache = lock(&self.cache);
        let entry = cache.threads.get(thread);
        entry.is_some_and(|entry| entry.version == version)
    }

    pub(super) fn put(&self, thread: &ThreadId, version: Version, loaded: LoadedThread<S>) {
        // This is declared before the guard, so that large states are freed after the lock is
        // released.
        let mut evicted = Vec::new();
        let entry = CachedThread { version, loaded };
        let mut cache = lock(&self.cache);
        evicted.extend(cache.remove(thread));
        cache.bytes += entry.bytes();
        cache.threads.put(thread.clone(), entry);
        while (cache.threads.len() > self.capacity || cache.bytes > MAX_BYTES)
            && let Some(oldest) = cache.threads.remove_oldest()
        {
            cache.bytes -= oldest.bytes();
            evicted.push(oldest);
        }
    }

    pub(super) fn forget(&self, thread: &ThreadId) {
        // The entry is bound, so that it is freed after the lock is released.
        let _entry = lock(&self.cache).remove(thread);
    }
}
