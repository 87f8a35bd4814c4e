//! The arguments and results of a [`Store`](super::Store)'s methods.

use std::time::{Duration, SystemTime};

use super::{Address, Span};

/// An entry to store.
#[derive(Clone, Debug)]
pub struct Write {
    pub(crate) address: Address,
    pub(crate) bytes: Vec<u8>,
    pub(crate) vector: Option<Vec<f32>>,
    pub(crate) ttl: Option<Duration>,
}

impl Write {
    /// Where it goes.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Its content.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Its embedding: finite numbers, not all zero.
    pub fn vector(&self) -> Option<&[f32]> {
        self.vector.as_deref()
    }

    /// How long from now, by the database's clock, it expires. With zero it has expired at once.
    pub fn ttl(&self) -> Option<Duration> {
        self.ttl
    }
}

/// Asks for the first entries of a span. What it does not want may be left out of them.
#[derive(Clone, Debug)]
pub struct Scan {
    pub(crate) span: Span,
    pub(crate) limit: usize,
    pub(crate) parts: Parts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Parts {
    Address,
    Bytes,
    BytesAndVector,
}

impl Scan {
    /// The addresses.
    pub fn span(&self) -> &Span {
        &self.span
    }

    /// At most so many. It is at least 1, and fits an `i32`.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Whether the entries need their bytes.
    pub fn wants_bytes(&self) -> bool {
        self.parts != Parts::Address
    }

    /// Whether the entries need their vectors.
    pub fn wants_vectors(&self) -> bool {
        self.parts == Parts::BytesAndVector
    }
}

/// Asks for the entries of a span whose vectors have the greatest cosine with a given one, each with its bytes and
/// vector, in any order. Ties go to the lesser address. Entries without a vector are left out.
///
/// If the span holds a vector of another length, answer `None`: the scan that follows reports it.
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

    /// So many, unless there are no more. It is at least 1, and fits an `i32`.
    pub fn limit(&self) -> usize {
        self.limit
    }
}

/// An entry as it was stored.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub(crate) address: Address,
    pub(crate) bytes: Vec<u8>,
    pub(crate) vector: Option<Vec<f32>>,
    pub(crate) created_at: SystemTime,
    pub(crate) updated_at: SystemTime,
    pub(crate) expires_at: Option<SystemTime>,
}

impl Entry {
    /// An entry with the times of its first and last write, by the database's clock, to a millisecond or better.
    pub fn new(address: Address, bytes: Vec<u8>, created_at: SystemTime, updated_at: SystemTime) -> Self {
        Self { address, bytes, vector: None, created_at, updated_at, expires_at: None }
    }

    /// Adds its embedding.
    #[must_use]
    pub fn with_vector(mut self, vector: Option<Vec<f32>>) -> Self {
        self.vector = vector;
        self
    }

    /// Adds the time at which it expires.
    #[must_use]
    pub fn with_expiry(mut self, expires_at: Option<SystemTime>) -> Self {
        self.expires_at = expires_at;
        self
    }

    /// Where it is.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Its content.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Its embedding.
    pub fn vector(&self) -> Option<&[f32]> {
        self.vector.as_deref()
    }

    /// When it was first written.
    pub fn created_at(&self) -> SystemTime {
        self.created_at
    }

    /// When it was last written.
    pub fn updated_at(&self) -> SystemTime {
        self.updated_at
    }

    /// When it expires.
    pub fn expires_at(&self) -> Option<SystemTime> {
        self.expires_at
    }
}
