//! The names of our keys. This is a stored format.
//!
//! A cluster places a key by the text in its first braces, which is always ours, so an id needs no
//! escaping.

use crate::storage::checkpoint::ThreadId;

/// The nth of these hashes into the nth 32nd of a cluster's slots, so that threads spread evenly.
const THREAD_TAGS: [u16; 32] = [
    10, 113, 21, 3, 61, 72, 50, 43, 11, 112, 20, 2, 60, 73, 51, 42, 12, 111, 23, 1, 63, 70, 52, 41,
    13, 110, 22, 0, 62, 71, 53, 40,
];

/// Keys that share a hash tag, so that one script can change them together. It holds the group's
/// number, which is below [`COUNT`](Self::COUNT).
#[derive(Clone, Copy)]
pub(super) struct Group(pub(super) usize);

impl Group {
    /// How many groups hold threads. They have the first numbers.
    pub(super) const OF_THREADS: usize = THREAD_TAGS.len();
    pub(super) const ITEMS: Self = Self(Self::OF_THREADS);
    pub(super) const SCHEMA: Self = Self(Self::OF_THREADS + 1);
    pub(super) const ROWS: Self = Self(Self::OF_THREADS + 2);
    pub(super) const COUNT: usize = Self::OF_THREADS + 3;

    pub(super) fn of(thread: &ThreadId) -> Self {
        Self(crc32fast::hash(thread.as_str().as_bytes()) as usize % Self::OF_THREADS)
    }
}

pub(super) struct KeyNames {
    pub(super) prefix: String,
}

impl KeyNames {
    pub(super) fn schema(&self) -> String {
        format!("{}:schema", self.prefix)
    }

    /// The sorted set of the ids in a group of threads.
    pub(super) fn index(&self, group: Group) -> String {
        format!("{}:{{{}}}:threads", self.prefix, THREAD_TAGS[group.0])
    }

    /// The hash of a thread's head and records.
    pub(super) fn thread(&self, thread: &ThreadId) -> String {
        let tag = THREAD_TAGS[Group::of(thread).0];
        format!("{}:{{{tag}}}:thread:{thread}", self.prefix)
    }

    /// The keys of the rows, in the order in which `lua/rows.lua` takes them.
    pub(super) fn rows(&self) -> [String; 2] {
        ["entries", "tags"].map(|name| format!("{}:{{rows}}:{name}", self.prefix))
    }

    /// The keys of the store, in the order in which `lua/items.lua` takes them.
    pub(super) fn items(&self) -> [String; 3] {
        ["entries", "addresses", "expiries"].map(|name| format!("{}:{{items}}:{name}", self.prefix))
    }
}
