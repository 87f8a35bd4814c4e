//! What `#[retry]`, `#[timeout]`, `#[cache]`, `#[on_error]` and `#[silent]` ask for.

use std::time::Duration;

use crate::{
    error::{ErrorKind, NodeError},
    util::backoff::Backoff,
};

#[derive(Default)]
pub struct Policy {
    pub retry: Option<Retry>,
    /// The limit for each attempt.
    pub timeout: Option<Duration>,
    pub cache: Option<Caching>,
    pub has_handler: bool,
    pub is_silent: bool,
}

pub struct Retry {
    /// How many attempts there are at most, the first one included.
    pub attempts: u32,
    /// The wait before the second attempt.
    pub backoff: Duration,
    /// What each wait is multiplied by.
    pub factor: f64,
    pub max_backoff: Duration,
    pub jitter: bool,
    pub when: fn(&NodeError) -> bool,
}

impl Retry {
    pub const DEFAULT: Self = Self {
        attempts: 3,
        backoff: Duration::from_millis(500),
        factor: 2.0,
        max_backoff: Duration::from_secs(128),
        jitter: true,
        // A panic or a limit would only come back.
        when: |error| matches!(error.kind(), ErrorKind::Node | ErrorKind::Timeout),
    };

    /// The waits between its attempts.
    pub(crate) fn waits(&self) -> Backoff {
        Backoff {
            first: self.backoff,
            factor: self.factor,
            longest: self.max_backoff,
            jitter: self.jitter,
        }
    }
}

pub struct Caching {
    /// Without one, a result stays until newer ones push it out.
    pub ttl: Option<Duration>,
    /// Results kept for the node.
    pub capacity: usize,
}

impl Caching {
    pub const DEFAULT: Self = Self {
        ttl: None,
        capacity: 1024,
    };
}
