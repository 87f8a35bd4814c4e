//! A thread's checkpoints, newest first.

use std::{collections::HashMap, sync::Arc};

use serde_json::{Map, Value};

use super::{
    Threads,
    lazy_state::{LazyState, Rebuilder, STATES_PER_ANCHOR},
    load::LogReader,
    rebuild::rebuild,
    view::CheckpointView,
};
use crate::{
    error::{Error, ErrorKind},
    state::GraphState,
    storage::{
        checkpoint::{Head, Status, ThreadId},
        record::{Checkpoint, Checkpoints, Source},
    },
};

/// The records in the first read backwards from the head. Each further read is twice as long.
const FIRST_WINDOW: u64 = 64;

#[derive(Clone, Debug, Default)]
pub(crate) struct HistoryFilter {
    pub(crate) before: Option<u64>,
    pub(crate) limit: Option<usize>,
    pub(crate) source: Option<Source>,
    pub(crate) metadata: Map<String, Value>,
    pub(crate) with_results: bool,
}

impl HistoryFilter {
    fn admits(&self, checkpoint: &Checkpoint) -> bool {
        let has_metadata = || {
            let stored = checkpoint.decoded_metadata();
            self.metadata
                .iter()
                .all(|(key, value)| stored.get(key) == Some(value))
        };
        self.source.is_none_or(|source| source == checkpoint.source)
            && (self.metadata.is_empty() || has_metadata())
    }
}

impl Threads {
    pub(crate) async fn history<S: GraphState>(
        &self,
        thread: &ThreadId,
        filter: &HistoryFilter,
    ) -> Result<Vec<CheckpointView<S>>, Error> {
        self.until_released(thread).await;
        self.read(thread, |head| async move {
            let Some(head) = head else {
                return Ok(Vec::new());
            };
            let (checkpoints, chosen) = select(&self.reader(thread, head), filter).await?;
            let rebuilder = Rebuilder::new(checkpoints);
            let mut views = lazy_views(&rebuilder, &chosen)?;
            if filter.with_results {
                add_results(&mut views, rebuilder.checkpoints());
            }
            if filter.before.is_none()
                && head.status != Status::Done
                && let Some(newest) = views.first_mut()
            {
                self.add_begun_step(thread, head, newest).await?;
            }
            Ok(views)
        })
        .await
    }

    /// If the thread stands at `view`, adds its questions, its errors and why it stopped. The
    /// writes of finished tasks stay out, as for every checkpoint of a history.
    async fn add_begun_step<S: GraphState>(
        &self,
        thread: &ThreadId,
        head: Head,
        view: &mut CheckpointView<S>,
    ) -> Result<(), Error> {
        match self.share(thread, head).await {
            Ok(mut loaded) if loaded.tip.id == view.id => {
                loaded.state.reset_transient();
                loaded.journal.tasks.retain(|_, task| task.result.is_none());
                *view = CheckpointView::of(&loaded, Some(head.status))?;
                Ok(())
            }
            // The history is the way back for a thread whose step no longer fits the graph.
            Err(error) if error.kind() != ErrorKind::GraphChanged => Err(error),
            _ => Ok(()),
        }
    }
}

/// The views of the `chosen` checkpoints, which are newest first. A state that cannot be rebuilt is
/// an error here, because reading it later has no way to fail.
fn lazy_views<S: GraphState>(
    rebuilder: &Arc<Rebuilder<S>>,
    chosen: &[u64],
) -> Result<Vec<CheckpointView<S>>, Error> {
    let checkpoints = rebuilder.checkpoints();
    // One state goes through all of them, oldest first, and is never copied.
    let mut known = None;
    for &id in chosen.iter().rev() {
        known = Some((id, rebuild::<S>(checkpoints, id, known)?));
    }
    let mut views = Vec::with_capacity(chosen.len());
    for group in chosen.chunks(STATES_PER_ANCHOR) {
        let anchor_id = group[group.len() - 1];
        for &id in group {
            let state = LazyState::new(rebuilder.clone(), id, anchor_id);
            views.push(CheckpointView::lazy(id, checkpoints[&id].header(), state));
        }
    }
    Ok(views)
}

/// Gives each view the writes of the newest step after it that is among `checkpoints`.
fn add_results<S: GraphState>(views: &mut [CheckpointView<S>], checkpoints: &Checkpoints) {
    let steps = checkpoints.values().filter(|checkpoint| {
        checkpoint.source == Source::Loop && checkpoint.version == S::SCHEMA.version
    });
    let by_parent: HashMap<_, _> = steps.map(|step| (step.parent, step)).collect();
    for view in views {
        if let Some(writes) = by_parent.get(&view.id).and_then(|step| step.writes.last()) {
            view.results.clone_from(writes);
        }
    }
}

/// The ids that `filter` admits, newest first, and all the checkpoints that their states are built
/// from.
async fn select(
    reader: &LogReader<'_>,
    filter: &HistoryFilter,
) -> Result<(Checkpoints, Vec<u64>), Error> {
    let limit = filter.limit.unwrap_or(usize::MAX);
    let oldest = reader.head.first.max(1);
    // The newest record that has not been read.
    let mut unread = reader.head.version.sequence;
    let before = filter.before.unwrap_or(u64::MAX);
    // The results of a page's first checkpoint are in the last of the page before.
    if filter.with_results {
        unread = unread.min(before);
    } else {
        unread = unread.min(before.saturating_sub(1));
    }
    let mut checkpoints = Checkpoints::new();
    let mut chosen = Vec::new();
    let mut window = FIRST_WINDOW;
    while unread >= oldest && chosen.len() < limit {
        let first = oldest.max(unread.saturating_sub(window) + 1);
        let mut read = reader.checkpoints(first..=unread).await?;
        if let Some((_, newest)) = read.last_key_value() {
            reader.check_owner(newest.metadata.as_deref())?;
        }
        let admitted = read
            .iter()
            .rev()
            .filter(|(id, checkpoint)| **id < before && filter.admits(checkpoint));
        chosen.extend(admitted.map(|(id, _)| *id).take(limit - chosen.len()));
        checkpoints.append(&mut read);
        unread = first - 1;
        window = window.saturating_mul(2);
    }
    let bases = chosen.iter().map(|id| checkpoints[id].base);
    if let Some(base) = bases.filter(|&base| base > 0).min() {
        checkpoints.append(&mut reader.checkpoints(base..=unread).await?);
    }
    Ok((checkpoints, chosen))
}
