//! Times as databases store them: whole milliseconds in an `i64`.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub(super) fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

pub(super) fn millis_since_1970(time: SystemTime) -> i64 {
    millis(time.duration_since(UNIX_EPOCH).unwrap_or_default())
}

pub(super) fn time_at(millis_since_1970: i64) -> SystemTime {
    UNIX_EPOCH.checked_add(Duration::from_millis(millis_since_1970.try_into().unwrap_or(0))).unwrap_or(UNIX_EPOCH)
}
