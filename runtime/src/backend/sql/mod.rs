//! What PostgreSQL and MySQL share.

pub(super) mod change;
pub(super) mod pool;
pub(super) mod tls;
pub(super) mod url;

/// Rows that one statement deletes, so that none runs into the timeout or holds its locks for long.
pub(super) const DELETE_BATCH: u64 = 4_096;

/// Expired items that each write of an expiring one deletes: more than it adds, so they never pile up.
pub(super) const SWEPT_BY_A_WRITE: u64 = 4;
