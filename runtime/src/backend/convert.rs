//! Numbers, times, addresses and vectors as databases store them.

use std::time::{Duration, SystemTime};

use crate::{
    limits::MAX_TTL,
    storage::{
        checkpoint::{Committed, rows::FoundRow},
        store::Address,
    },
    util::clock,
};

/// How many expired items a write deletes. That is more than it adds, so they never pile up.
pub(super) const SWEPT_BY_A_WRITE: u64 = 4;

/// Converts to `i64`, saturating. No stored number is greater than `i64::MAX`, so a bound or a
/// limit keeps its meaning.
pub(super) fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// A duration in milliseconds, capped so that its sum with the current time neither overflows nor
/// loses precision in a double.
pub(super) fn millis(duration: Duration) -> i64 {
    signed(duration.min(MAX_TTL).as_millis())
}

pub(super) fn millis_since_1970(time: SystemTime) -> i64 {
    signed(clock::to_ms(time))
}

pub(super) fn time_at(millis_since_1970: i64) -> SystemTime {
    clock::from_ms(millis_since_1970.try_into().unwrap_or(0))
}

/// An item's address as the SQL backends store it: as bytes, so that no collation applies.
pub(super) fn key(address: &Address) -> &[u8] {
    address.as_str().as_bytes()
}

/// A vector as little-endian floats. This is a stored format.
pub(super) fn vector_bytes(vector: &[f32]) -> Vec<u8> {
    vector
        .iter()
        .flat_map(|number| number.to_le_bytes())
        .collect()
}

pub(super) fn vector_from(bytes: impl AsRef<[u8]>) -> Vec<f32> {
    let (floats, _) = bytes.as_ref().as_chunks();
    floats.iter().copied().map(f32::from_le_bytes).collect()
}

/// A row from its columns. A key or a tag that was damaged still gives a row, which its reader
/// then reports.
pub(super) fn found_row(tag: &[u8], key: &[u8], revision: i64, bytes: Vec<u8>) -> FoundRow {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    FoundRow::new(text(tag), text(key), revision.cast_unsigned(), bytes)
}

pub(super) fn committed(is_stored: bool) -> Committed {
    if is_stored {
        Committed::Stored
    } else {
        Committed::Conflict
    }
}
