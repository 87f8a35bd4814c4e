//! What PostgreSQL and MySQL share.

pub(super) mod heads;
pub(super) mod pool;
pub(super) mod tls;
pub(super) mod url;

use std::time::Duration;

use super::clock::millis;
use crate::limits::MAX_TTL;

/// Rows that one statement deletes, so that none runs into the timeout or holds its locks for long.
pub(super) const DELETE_BATCH: u64 = 4_096;

/// Expired items that each write of an expiring one deletes: more than it adds, so they never pile up.
pub(super) const SWEPT_BY_A_WRITE: u64 = 4;

/// Milliseconds that can be added to the time without overflow.
pub(super) fn span_ms(duration: Duration) -> i64 {
    millis(duration.min(MAX_TTL))
}

/// A number as a `BIGINT`. No stored one is greater, so a bound or a limit keeps its meaning.
pub(super) fn bigint(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
