//! A commit or a replace, in the numbers of the table of heads.

use crate::{
    backend::convert::{millis, millis_since_1970, signed},
    storage::checkpoint::{Commit, Replace, Version},
};

/// A commit or a replace, with its values converted for SQL. A version is its [`numbers`].
pub(crate) struct SqlChange<'a> {
    /// The thread's id.
    pub(crate) name: &'a [u8],
    pub(crate) expected: Option<[i64; 3]>,
    pub(crate) version: [i64; 3],
    pub(crate) base: i64,
    pub(crate) status: &'static str,
    pub(crate) kind: ChangeKind,
    pub(crate) records: Vec<&'a [u8]>,
}

/// Whether a change is a commit or a replace, with the columns that only that kind sets.
#[derive(Clone, Copy)]
pub(crate) enum ChangeKind {
    Append { lease_ms: i64 },
    Replace { first: i64, updated_ms: i64 },
}

impl<'a> SqlChange<'a> {
    pub(crate) fn commit(commit: &'a Commit) -> Self {
        Self {
            name: commit.thread().as_str().as_bytes(),
            expected: commit.expected().map(numbers),
            version: numbers(commit.version()),
            base: signed(commit.base()),
            status: commit.status().name(),
            kind: ChangeKind::Append {
                lease_ms: millis(commit.lease()),
            },
            records: commit.records().map(|(_, bytes)| bytes).collect(),
        }
    }

    pub(crate) fn replace(replace: &'a Replace) -> Self {
        let head = replace.head();
        Self {
            name: replace.thread().as_str().as_bytes(),
            expected: replace.expected().map(numbers),
            version: numbers(head.version),
            base: signed(head.base),
            status: head.status.name(),
            kind: ChangeKind::Replace {
                first: signed(head.first),
                updated_ms: millis_since_1970(head.updated_at),
            },
            records: replace.records().map(|(_, bytes)| bytes).collect(),
        }
    }

    /// The number of the record before the first of `records`.
    pub(crate) fn preceding(&self) -> i64 {
        match self.kind {
            ChangeKind::Append { .. } => self.expected.map_or(0, |[_, _, sequence]| sequence),
            ChangeKind::Replace { first, .. } => first - 1,
        }
    }
}

/// The incarnation, the epoch and the sequence.
pub(crate) fn numbers(version: Version) -> [i64; 3] {
    [version.incarnation, version.epoch, version.sequence].map(signed)
}
