//! A call's settings as they are stored: only where they differ from its app's.

use super::{CallSettings, Durability};
use crate::storage::record::{
    Name,
    call::{CallOptions, StoredDurability},
};

impl CallSettings {
    /// What these settings change about `app`. `without_breakpoints` says that the call has
    /// dropped the app's.
    pub(crate) fn options_beyond(&self, app: &Self, without_breakpoints: bool) -> CallOptions {
        let changed = |own: usize, default| (own != default).then_some(own as u64);
        let added = |own: &[Vec<Name>], default: &[Vec<Name>]| {
            let inherited = if without_breakpoints {
                0
            } else {
                default.len()
            };
            own.get(inherited..).unwrap_or_default().to_vec()
        };
        let durability = match self.durability {
            Durability::Sync => StoredDurability::Sync,
            Durability::Async => StoredDurability::Async,
            Durability::Exit => StoredDurability::Exit,
        };
        CallOptions {
            recursion_limit: changed(self.recursion_limit, app.recursion_limit),
            max_concurrency: changed(self.max_concurrency, app.max_concurrency),
            durability: (self.durability != app.durability).then_some(durability),
            without_breakpoints,
            interrupt_before: added(&self.interrupt_before, &app.interrupt_before),
            interrupt_after: added(&self.interrupt_after, &app.interrupt_after),
            keep: 0,
        }
    }

    /// Whether these settings have the store of `app`. A call's own cannot be stored.
    pub(crate) fn has_store_of(&self, app: &Self) -> bool {
        match (&self.store, &app.store) {
            (Some(own), Some(default)) => own.is_same(default),
            (own, _) => own.is_none(),
        }
    }

    pub(crate) fn apply(&mut self, options: &CallOptions) {
        let size = |number| usize::try_from(number).unwrap_or(usize::MAX);
        self.recursion_limit = options.recursion_limit.map_or(self.recursion_limit, size);
        self.max_concurrency = options
            .max_concurrency
            .map_or(self.max_concurrency, size)
            .max(1);
        self.durability = match options.durability {
            None => self.durability,
            Some(StoredDurability::Sync) => Durability::Sync,
            Some(StoredDurability::Async) => Durability::Async,
            Some(StoredDurability::Exit) => Durability::Exit,
        };
        if options.without_breakpoints {
            self.interrupt_before.clear();
            self.interrupt_after.clear();
        }
        self.interrupt_before
            .extend_from_slice(&options.interrupt_before);
        self.interrupt_after
            .extend_from_slice(&options.interrupt_after);
    }
}
