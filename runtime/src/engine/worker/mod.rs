//! A worker: it finds the threads on which something is due, and gives each a turn.
//!
//! `poller` reads the list of what is due and spawns the turns. For an app with a dispatcher,
//! `dispatched` takes the turns and `lookout` finds what the dispatcher has missed. `turn` decides
//! what a thread needs, without the user's types, and `runner` makes the call. `batcher` stores a
//! run's events.
//!
//! Workers do not know of each other. Several may give one thread a turn at once, and the claim in
//! the thread's head lets one of them run.

mod batcher;
pub(crate) mod dispatched;
pub(crate) mod lookout;
mod mismatches;
mod news;
pub(crate) mod poller;
pub(crate) mod runner;
pub(crate) mod turn;

use std::{sync::Arc, time::Duration};

use self::turn::AfterRun;

/// How many expired rows a worker removes at a time.
const SWEPT_AT_ONCE: usize = 4_096;

/// What counts for all the apps of a worker.
#[derive(Clone)]
pub(crate) struct WorkerSettings {
    pub(crate) max_concurrent: usize,
    pub(crate) poll_interval: Duration,
    pub(crate) grace: Duration,
    pub(crate) after_run: Option<Arc<AfterRun>>,
}
