//! Rows: what a [`Checkpointer`](super::Checkpointer) keeps for queued runs, timers and threads'
//! metadata.
//!
//! A row is opaque bytes under a key, with a revision and some tags. It is written by its key and
//! found by its tags, which form one sorted index. Keys and tags are UTF-8, NUL included, and
//! compare by their bytes. No two rows have the same tag, and no search covers two tags of one row.

use std::ops::Range;

use super::Committed;
use crate::error::{Error, ErrorKind};

/// The most bytes in a key or a tag.
pub const MAX_KEY_BYTES: usize = 1_024;

/// The most bytes in a row.
pub const MAX_ROW_BYTES: usize = 31 << 19;

/// A row to store or to delete, if it still has the expected revision.
#[derive(Clone, Debug)]
pub struct WriteRow {
    pub(crate) key: String,
    pub(crate) expected: Option<u64>,
    pub(crate) revision: Option<u64>,
    pub(crate) bytes: Vec<u8>,
    pub(crate) tags: Vec<String>,
}

impl WriteRow {
    /// Deletes the row if it has the revision `expected`.
    pub(crate) fn deletion(key: String, expected: u64) -> Self {
        Self {
            key,
            expected: Some(expected),
            revision: None,
            bytes: Vec::new(),
            tags: Vec::new(),
        }
    }

    /// The row's key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The revision that the row must have. `None` creates the row.
    pub fn expected(&self) -> Option<u64> {
        self.expected
    }

    /// The row's new revision, which fits an `i64`. `None` deletes the row and its tags.
    pub fn revision(&self) -> Option<u64> {
        self.revision
    }

    /// The row's new content.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The tags that take the place of the row's own.
    pub fn tags(&self) -> &[String] {
        &self.tags
    }

    /// The same write with other bytes, for a wrapper that compresses or encrypts them.
    #[must_use]
    pub fn with_bytes(&self, bytes: Vec<u8>) -> Self {
        Self {
            key: self.key.clone(),
            tags: self.tags.clone(),
            bytes,
            ..*self
        }
    }

    /// The whole rule of a write. Given the row's revision, `None` means write and answer
    /// [`Committed::Stored`]. Otherwise write nothing and give this answer: a repeat of a stored
    /// write succeeds, anything else conflicts.
    pub fn outcome_without_writing(&self, current: Option<u64>) -> Option<Committed> {
        if current == self.expected {
            None
        } else if current == self.revision {
            Some(Committed::Stored)
        } else {
            Some(Committed::Conflict)
        }
    }
}

/// Asks for the rows that have a tag in a range, in the order of those tags.
#[derive(Clone, Debug)]
pub struct FindRows {
    pub(crate) tags: Range<String>,
    pub(crate) limit: usize,
    pub(crate) wants_bytes: bool,
}

impl FindRows {
    /// The least tag to find.
    pub fn start(&self) -> &str {
        &self.tags.start
    }

    /// The least tag not to find. It is greater than [`start`](Self::start).
    pub fn end(&self) -> &str {
        &self.tags.end
    }

    /// At most so many rows, and fewer only if there are no more. It is from 1 to 1,024.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Whether the rows' bytes are needed. If not, they may be left empty.
    pub fn wants_bytes(&self) -> bool {
        self.wants_bytes
    }
}

/// A row, with the tag that it was found by.
#[derive(Clone, Debug)]
pub struct FoundRow {
    pub(crate) tag: String,
    pub(crate) key: String,
    pub(crate) revision: u64,
    pub(crate) bytes: Vec<u8>,
    /// Why the bytes cannot be decrypted. It stays with its row, so that the rest of a page can
    /// be read.
    pub(crate) failure: Option<Error>,
}

impl FoundRow {
    /// A row as it was stored.
    pub fn new(tag: String, key: String, revision: u64, bytes: Vec<u8>) -> Self {
        Self {
            tag,
            key,
            revision,
            bytes,
            failure: None,
        }
    }

    /// The key that the row was written under.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Its content.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The same row with other bytes, for a wrapper that compresses or encrypts them.
    #[must_use]
    pub fn with_bytes(self, bytes: Vec<u8>) -> Self {
        Self { bytes, ..self }
    }
}

/// The answer of a checkpointer that keeps no rows.
pub(super) fn unsupported() -> Error {
    let message = "this checkpointer cannot keep queued runs, timers, call ids, names or threads' \
                   metadata; implement `write_row` and `find_rows` for it, or pass them on if it \
                   wraps another";
    Error::new(ErrorKind::Unsupported, message)
}
