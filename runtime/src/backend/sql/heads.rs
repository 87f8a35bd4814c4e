//! The table of heads, which has the same columns in both databases.

use super::{bigint, span_ms};
use crate::{
    backend::clock::{millis_since_1970, time_at},
    checkpoint::{Commit, Head, Replace, Status, ThreadId, Version},
    error::{Error, ErrorKind},
};

/// A commit or a replace.
pub(in crate::backend) struct Swap<'a> {
    pub(in crate::backend) name: &'a [u8],
    pub(in crate::backend) expected: Option<[i64; 3]>,
    pub(in crate::backend) version: [i64; 3],
    pub(in crate::backend) base: i64,
    pub(in crate::backend) status: &'static str,
    pub(in crate::backend) change: Change,
    pub(in crate::backend) records: Vec<&'a [u8]>,
}

#[derive(Clone, Copy)]
pub(in crate::backend) enum Change {
    Append { lease_ms: i64 },
    Replace { first: i64, updated_ms: i64 },
}

impl<'a> Swap<'a> {
    pub(in crate::backend) fn commit(commit: &'a Commit) -> Self {
        Self {
            name: commit.thread().as_str().as_bytes(),
            expected: commit.expected().map(numbers),
            version: numbers(commit.version()),
            base: bigint(commit.base()),
            status: commit.status().name(),
            change: Change::Append { lease_ms: span_ms(commit.lease()) },
            records: commit.records().map(|(_, bytes)| bytes).collect(),
        }
    }

    pub(in crate::backend) fn replace(replace: &'a Replace) -> Self {
        let head = replace.head();
        Self {
            name: replace.thread().as_str().as_bytes(),
            expected: replace.expected().map(numbers),
            version: numbers(head.version()),
            base: bigint(head.base()),
            status: head.status().name(),
            change: Change::Replace { first: bigint(head.first()), updated_ms: millis_since_1970(head.updated_at()) },
            records: replace.records().map(|(_, bytes)| bytes).collect(),
        }
    }

    /// The number of the record before the first of `records`.
    pub(in crate::backend) fn preceding(&self) -> i64 {
        match self.change {
            Change::Append { .. } => self.expected.map_or(0, |[_, _, sequence]| sequence),
            Change::Replace { first, .. } => first - 1,
        }
    }
}

pub(in crate::backend) fn numbers(version: Version) -> [i64; 3] {
    [version.incarnation(), version.epoch(), version.sequence()].map(bigint)
}

/// What to select for a [`HeadRow`], given the SQL for the time.
pub(in crate::backend) fn columns(now: &str) -> String {
    format!("name, status, incarnation, epoch, sequence, first, base, updated_ms, lease_ends_ms - {now}")
}

/// The condition that a head reads as `status`.
pub(in crate::backend) fn reads_as(status: Option<Status>, now: &str) -> String {
    match status {
        None => "TRUE".into(),
        Some(Status::Running) => format!("status = 'running' AND lease_ends_ms > {now}"),
        Some(Status::Abandoned) => format!("status = 'running' AND lease_ends_ms <= {now}"),
        Some(status) => format!("status = '{}'", status.name()),
    }
}

pub(in crate::backend) struct HeadRow {
    pub(in crate::backend) name: Vec<u8>,
    pub(in crate::backend) status: String,
    pub(in crate::backend) numbers: [i64; 7],
}

impl HeadRow {
    pub(in crate::backend) fn decode(self) -> Result<(ThreadId, Head), Error> {
        let [incarnation, epoch, sequence, first, base, updated_ms, lease_left_ms] = self.numbers;
        let decoded = || {
            let unsigned = |number| u64::try_from(number).ok();
            let version = Version::new(unsigned(incarnation)?, unsigned(epoch)?, unsigned(sequence)?);
            let status = Status::from_name(&self.status)?.given_lease(lease_left_ms <= 0);
            let head = Head::new(version, unsigned(first)?, unsigned(base)?, status, time_at(updated_ms));
            Some((ThreadId::new(str::from_utf8(&self.name).ok()?).ok()?, head))
        };
        decoded().ok_or_else(|| {
            let name = String::from_utf8_lossy(&self.name);
            Error::new(ErrorKind::Decode, format!("the head of thread {name:?} is damaged; restore or delete its row"))
        })
    }
}
