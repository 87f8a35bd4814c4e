//! The arguments of a [`Store`](super::Store)'s methods.

use std::time::{Duration, SystemTime};

use super::{Address, Entry, Span};

/// An entry to store.
#[derive(Clone, Debug)]
pub struct Write {
    pub(crate) address: Address,
    pub(crate) bytes: Vec<u8>,
    pub(crate) vector: Option<Vec<f32>>,
    pub(crate) ttl: Option<Duration>,
}

impl Write {
    /// Where the entry goes.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// The entry's content.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The entry's embedding: finite numbers, not all zero.
    pub fn vector(&self) -> Option<&[f32]> {
        self.vector.as_deref()
    }

    /// How long from now, by the database's clock, the entry expires: at once with zero, and never
    /// with `None`.
    pub fn ttl(&self) -> Option<Duration> {
        self.ttl
    }

    /// The entry to store in place of `current`, given the time by the database's clock.
    pub fn entry(&self, current: Option<&Entry>, now: SystemTime) -> Entry {
        let created_at = current
            .filter(|entry| entry.is_live(now))
            .map_or(now, Entry::created_at);
        Entry::new(self.address.clone(), self.bytes.clone(), created_at, now)
            .with_vector(self.vector.clone())
            .with_expires_at(self.ttl.map(|ttl| now + ttl))
    }

    /// The same write with other content, for a wrapper that compresses or encrypts it.
    #[must_use]
    pub fn with_bytes(mut self, bytes: Vec<u8>) -> Self {
        self.bytes = bytes;
        self
    }
}

/// Asks to put the same content in other bytes, as a change of key does, unless the entry has
/// changed since it was read.
#[derive(Clone, Debug)]
pub struct Swap {
    pub(crate) address: Address,
    pub(crate) expected: Vec<u8>,
    pub(crate) bytes: Vec<u8>,
}

impl Swap {
    /// Where the entry is.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// The bytes that the entry must still have.
    pub fn expected(&self) -> &[u8] {
        &self.expected
    }

    /// The bytes that take their place.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// A scan for the entry's bytes. With it a wrapper that changes bytes learns which ones its
    /// database holds.
    pub fn scan(&self) -> Scan {
        Scan::only(self.address.clone(), EntryParts::Bytes)
    }

    /// The same swap between other bytes, for such a wrapper.
    #[must_use]
    pub fn with_bytes(&self, expected: Vec<u8>, bytes: Vec<u8>) -> Self {
        Self {
            address: self.address.clone(),
            expected,
            bytes,
        }
    }
}

/// Asks to change when an entry expires.
#[derive(Clone, Debug)]
pub struct SetTtl {
    pub(crate) address: Address,
    pub(crate) ttl: Option<Duration>,
}

impl SetTtl {
    /// Where the entry is.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// As [`Write::ttl`].
    pub fn ttl(&self) -> Option<Duration> {
        self.ttl
    }
}

/// Asks to remove the entries of a span.
#[derive(Clone, Debug)]
pub struct Remove {
    pub(crate) span: Span,
}

impl Remove {
    /// The addresses.
    pub fn span(&self) -> &Span {
        &self.span
    }
}

/// Asks for the first entries of a span. The parts that it does not want may be left out of them.
#[derive(Clone, Debug)]
pub struct Scan {
    pub(crate) span: Span,
    pub(crate) limit: usize,
    pub(crate) parts: EntryParts,
}

/// Which parts of its entries a [`Scan`] wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EntryParts {
    Address,
    Bytes,
    BytesAndVector,
}

impl Scan {
    pub(crate) fn only(address: Address, parts: EntryParts) -> Self {
        Self {
            span: Span::only(address),
            limit: 1,
            parts,
        }
    }

    /// The addresses.
    pub fn span(&self) -> &Span {
        &self.span
    }

    /// The most entries to return. It is at least 1, and fits an `i32`.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Whether the entries need their bytes.
    pub fn wants_bytes(&self) -> bool {
        self.parts != EntryParts::Address
    }

    /// Whether the entries need their vectors.
    pub fn wants_vectors(&self) -> bool {
        self.parts == EntryParts::BytesAndVector
    }
}

/// Asks for the entries of a span whose vectors have the greatest cosine with a given one, each
/// with its bytes and vector, in any order. Ties go to the lesser address. Entries without a vector
/// are left out.
///
/// If the span holds a vector of another length, answer `None`: the scan that follows reports it.
///
/// A database whose user has asked for an approximate index may miss some of those entries, and
/// give the next best in their place. It must not give fewer.
#[derive(Clone, Debug)]
pub struct Nearest {
    pub(crate) span: Span,
    pub(crate) vector: Vec<f32>,
    pub(crate) limit: usize,
}

impl Nearest {
    /// The addresses.
    pub fn span(&self) -> &Span {
        &self.span
    }

    /// The embedding of the query: finite numbers, not all zero.
    pub fn vector(&self) -> &[f32] {
        &self.vector
    }

    /// How many entries to return, unless there are no more. It is at least 1, and fits an `i32`.
    pub fn limit(&self) -> usize {
        self.limit
    }
}
