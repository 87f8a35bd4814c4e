//! Remembers since when a worker has found that a run does not fit its graph.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use tokio::time::Instant;

use crate::{storage::checkpoint::ThreadId, util::sync::lock};

/// Most such runs go to another worker, and are never asked about again. This is longer than any
/// lease.
const FORGOTTEN_AFTER: Duration = Duration::from_hours(48);

/// The runs are known by their thread and their id. Their position would not do, because a thread
/// that is deleted and begun again counts from the start.
#[derive(Default)]
pub(crate) struct Mismatches(Mutex<HashMap<(ThreadId, String), Instant>>);

impl Mismatches {
    /// Notes that the run does not fit, and says whether `patience` has passed since that was first
    /// noted. If it has, the run is forgotten.
    pub(super) fn has_outlasted(&self, thread: &ThreadId, run: &str, patience: Duration) -> bool {
        let mut first_seen = lock(&self.0);
        // Clearing only when the map is about to grow keeps the cost of a note constant.
        if first_seen.len() == first_seen.capacity() {
            first_seen.retain(|_, time| time.elapsed() < FORGOTTEN_AFTER);
        }
        let key = (thread.clone(), run.to_owned());
        let since = first_seen.entry(key.clone()).or_insert_with(Instant::now);
        let has_outlasted = since.elapsed() >= patience;
        if has_outlasted {
            first_seen.remove(&key);
        }
        has_outlasted
    }
}
