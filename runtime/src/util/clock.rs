//! Times as they are stored and exported, which is in milliseconds since 1970, and the clock that
//! timers go by.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use super::signal::{self, Topic};
use crate::limits::MAX_TTL;

/// A clock for tests, which stands still until it is advanced. An app that was given it with
/// [`App::with_clock`](crate::App::with_clock) measures sleeps, deadlines, delays and the retention
/// of runs by it. Clones share the time.
#[derive(Clone, Debug)]
pub struct TestClock(Arc<AtomicU64>);

impl TestClock {
    /// A clock that stands at the present time.
    pub fn new() -> Self {
        Self::at(SystemTime::now())
    }

    /// A clock that stands at `time`, to the millisecond.
    pub fn at(time: SystemTime) -> Self {
        Self(Arc::new(to_ms(time).into()))
    }

    /// The time on this clock.
    pub fn now(&self) -> SystemTime {
        from_ms(self.0.load(SeqCst))
    }

    /// Moves the clock on. The workers in this process then take up whatever has come due.
    pub fn advance(&self, time: Duration) {
        self.0.fetch_add(span_ms(time), SeqCst);
        signal::raise(Topic::WORK);
    }
}

impl Default for TestClock {
    fn default() -> Self {
        Self::new()
    }
}

/// The clock that an app's timers go by: the system's, unless a test has given it one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock(pub(crate) Option<TestClock>);

impl Clock {
    pub(crate) fn now_ms(&self) -> u64 {
        self.0
            .as_ref()
            .map_or_else(now_ms, |test| test.0.load(SeqCst))
    }

    /// The time at which `wait` will have passed. It is rounded up, so that no timer is early.
    pub(crate) fn ms_after(&self, wait: Duration) -> u64 {
        let now = self.0.as_ref().map_or_else(SystemTime::now, TestClock::now);
        to_ms_rounded_up(now + wait.min(MAX_TTL))
    }
}

pub(crate) fn to_ms_rounded_up(time: SystemTime) -> u64 {
    span_ms_uncapped(time.duration_since(UNIX_EPOCH).unwrap_or_default())
}

fn span_ms(time: Duration) -> u64 {
    span_ms_uncapped(time.min(MAX_TTL))
}

fn span_ms_uncapped(time: Duration) -> u64 {
    time.as_nanos()
        .div_ceil(1_000_000)
        .try_into()
        .unwrap_or(u64::MAX)
}

/// Microseconds since 1970, by which lists are ordered. Much can happen within one millisecond.
pub(crate) fn to_micros(time: SystemTime) -> u64 {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    since.as_micros().try_into().unwrap_or(u64::MAX)
}

pub(crate) fn now_ms() -> u64 {
    to_ms(SystemTime::now())
}

pub(crate) fn to_ms(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_millis()
        .try_into()
        .unwrap_or(u64::MAX)
}

/// 1970 for a number that this platform's time cannot hold.
pub(crate) fn from_ms(ms: u64) -> SystemTime {
    UNIX_EPOCH
        .checked_add(Duration::from_millis(ms))
        .unwrap_or(UNIX_EPOCH)
}
