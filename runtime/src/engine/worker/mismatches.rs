//! Remembers since when a worker has found that a run does not fit its graph.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use tokio::time::Instant;

use crate::{storage::checkpoint::ThreadId, util::sync::lock};

/// Most such runs go to another worker, and are never asked about again. This is longer than any
/// lease.
const FORGOTTEN_AFTER: Duration = Duration::from_hours(48);

/// The runs are known by their thread and their position there.
#[derive(Default)]
pub(crate) struct Mismatches(Mutex<HashMap<(ThreadId, u64), Instant>>);

impl Mismatches {
    /// Notes that the run does not fit, and says how long ago that was first noted.
    pub(super) fn note(&self, thread: &ThreadId, position: u64) -> Duration {
        let mut first_seen = lock(&self.0);
        // Clearing only when the map is about to grow keeps the cost of a note constant.
        if first_seen.len() == first_seen.capacity() {
            first_seen.retain(|_, time| time.elapsed() < FORGOTTEN_AFTER);
        }
        let entry = first_seen.entry((thread.clone(), position));
        entry.or_insert_with(Instant::now).elapsed()
    }
}
