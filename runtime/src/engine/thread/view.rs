//! A checkpoint as people look at it.

use std::sync::Arc;

use super::{lazy_state::LazyState, load::LoadedThread};
use crate::{
    engine::batch::{apply_finished, replay},
    error::Error,
    state::{GraphState, ops::Tracked},
    storage::{
        checkpoint::Status,
        record::{
            Checkpoint, Source, StoredWrite,
            journal::{Journal, Visit},
            mark::StopMark,
        },
    },
    util::cloned::cloned,
};

#[derive(Clone)]
pub(crate) struct CheckpointView<S> {
    /// The number of the checkpoint's record. It is 0 inside a subgraph, and on an empty thread.
    pub(crate) id: u64,
    pub(crate) checkpoint: Checkpoint,
    states: States<S>,
    pub(crate) journal: Journal,
    /// Why the thread stopped here. It is empty unless this is where the thread stands.
    pub(crate) stop: StopMark,
    /// What the step after it went on to write, if a history was asked for that.
    pub(crate) results: Vec<StoredWrite>,
}

#[derive(Clone)]
enum States<S> {
    Known {
        before: Arc<S>,
        values: Arc<S>,
    },
    /// In a history, where no task has finished.
    Lazy(Arc<LazyState<S>>),
}

impl<S: GraphState> CheckpointView<S> {
    fn new(
        id: u64,
        checkpoint: Checkpoint,
        before: Arc<S>,
        journal: Journal,
    ) -> Result<Self, Error> {
        let mut values = Tracked::new(before.clone());
        apply_finished(&mut values, &checkpoint.next, &journal)?;
        Ok(Self {
            id,
            checkpoint,
            states: States::Known {
                before,
                values: values.value,
            },
            journal,
            stop: StopMark::default(),
            results: Vec::new(),
        })
    }

    /// A checkpoint before its step began.
    pub(super) fn lazy(id: u64, checkpoint: Checkpoint, state: LazyState<S>) -> Self {
        Self {
            id,
            checkpoint,
            states: States::Lazy(Arc::new(state)),
            journal: Journal::default(),
            stop: StopMark::default(),
            results: Vec::new(),
        }
    }

    /// The state that the step's tasks are given.
    pub(crate) fn before(&self) -> &Arc<S> {
        match &self.states {
            States::Known { before, .. } => before,
            States::Lazy(state) => state.get(),
        }
    }

    /// That state with the writes of the finished tasks.
    pub(crate) fn values(&self) -> &Arc<S> {
        match &self.states {
            States::Known { values, .. } => values,
            States::Lazy(state) => state.get(),
        }
    }

    /// `status` is given if the thread stands at `loaded`.
    pub(super) fn of(loaded: &LoadedThread<S>, status: Option<Status>) -> Result<Self, Error> {
        let mut view = Self::new(
            loaded.tip.id,
            cloned(&loaded.latest),
            loaded.state.value.clone(),
            cloned(&loaded.journal),
        )?;
        if let Some(status) = status {
            view.stop = StopMark::shown(loaded.journal.stop.as_ref(), status);
        }
        Ok(view)
    }

    /// The inside of a subgraph. `shared` is its parent's state, if that has the same type.
    pub(crate) fn of_visit(visit: &Visit, shared: Option<Arc<S>>) -> Result<Option<Self>, Error> {
        let (Some(first), Some(latest)) = (
            visit.steps.checkpoints().first(),
            visit.steps.checkpoints().last(),
        ) else {
            return Ok(None);
        };
        let has_input = first.source == Source::Input;
        let start = if has_input { None } else { shared };
        let mut state = Tracked::new(start.unwrap_or_default());
        replay(&mut state, visit.steps.checkpoints(), None)?;
        Self::new(0, latest.header(), state.value, cloned(&visit.journal)).map(Some)
    }
}
