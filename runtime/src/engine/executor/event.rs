//! What the executor tells a stream. `app` turns these into the typed, public events.

use std::{any::Any, sync::Arc};

use crate::{
    engine::{
        batch::{decode_update, encode_update},
        ctx::question::PendingQuestion,
        event::{
            Origin, StreamMode,
            kept::KeptGraphEvent,
            sink::{GraphEvent, Keepable},
        },
    },
    error::Error,
    state::{
        GraphState,
        encoding::{decode_values, encode_values},
        ops,
    },
    storage::{
        catalog::events::{KeptContent, StoredPhase},
        record::{Source, StoredJoin, call::StoredError},
    },
};

/// What became of a task.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum TaskPhase {
    /// It is about to run.
    Started,
    /// It returned its update.
    Finished,
    /// It waits, and runs again when the thread is resumed.
    Paused,
    /// It failed, after any retries.
    Failed(Error),
}

impl TaskPhase {
    pub(crate) fn of_stored(phase: &StoredPhase) -> Self {
        match phase {
            StoredPhase::Started => Self::Started,
            StoredPhase::Finished => Self::Finished,
            StoredPhase::Paused => Self::Paused,
            StoredPhase::Failed(error) => Self::Failed(error.to_error()),
        }
    }
}

/// Nodes are named by their indexes.
#[derive(Clone)]
pub(crate) enum ExecutorEvent<S: GraphState> {
    Values(Arc<S>),
    Update {
        node: usize,
        origin: Origin,
        update: S::Update,
        /// Whether an earlier call ran the task, and this one only found its result.
        is_repeat: bool,
    },
    Task {
        node: usize,
        origin: Origin,
        phase: TaskPhase,
    },
    Checkpoint {
        id: u64,
        step: i64,
        source: Source,
    },
    UnfilledJoin(StoredJoin),
    QuestionsDropped(Vec<PendingQuestion>),
}

impl<S: GraphState> GraphEvent for ExecutorEvent<S> {
    fn each_op(&self, each: &mut dyn FnMut(Option<&Origin>, &dyn Any)) {
        if let Self::Update {
            origin,
            update,
            is_repeat,
            ..
        } = self
        {
            let origin = (!is_repeat).then_some(origin);
            ops::each_op::<S>(update, &mut |op| each(origin, op));
        }
    }

    fn mode(&self) -> Option<StreamMode> {
        match self {
            Self::Values(_) => Some(StreamMode::VALUES),
            Self::Update { .. } => Some(StreamMode::UPDATES),
            Self::Task { .. } => Some(StreamMode::TASKS),
            Self::Checkpoint { .. } => Some(StreamMode::CHECKPOINTS),
            Self::UnfilledJoin(_) | Self::QuestionsDropped(_) => None,
        }
    }

    fn keepable(&self, is_root: bool) -> Result<Keepable, Error> {
        Ok(match self {
            Self::Checkpoint { id, .. } => Keepable::Checkpoint(*id),
            Self::Task { origin, phase, .. } => {
                let phase = match phase {
                    TaskPhase::Started => StoredPhase::Started,
                    TaskPhase::Finished => StoredPhase::Finished,
                    TaskPhase::Paused => StoredPhase::Paused,
                    TaskPhase::Failed(error) => StoredPhase::Failed(StoredError::new(error)),
                };
                Keepable::Event(Some(origin.clone()), KeptContent::Task { phase })
            }
            Self::Update {
                origin,
                update,
                is_repeat,
                ..
            } if !is_root => {
                let update = encode_update::<S>(update)?;
                let content = KeptContent::Updated {
                    update,
                    is_repeat: *is_repeat,
                };
                Keepable::Event(Some(origin.clone()), content)
            }
            Self::Values(state) if !is_root => {
                let values = encode_values(&**state, &|_| true)?;
                Keepable::Event(None, KeptContent::State { values })
            }
            _ => Keepable::Nothing,
        })
    }
}

impl<S: GraphState> ExecutorEvent<S> {
    /// Reads a kept event as one of the graph whose nodes `find_node` knows. The result is `None`
    /// if it does not fit that graph.
    pub(crate) fn restore(
        kept: &KeptGraphEvent,
        find_node: fn(&str) -> Option<usize>,
    ) -> Option<Self> {
        if let KeptContent::State { values } = &kept.content {
            let mut state = ops::blank::<S>();
            decode_values(&mut state, values).ok()?;
            return Some(Self::Values(Arc::new(state)));
        }
        let origin = kept.origin.clone()?;
        let node = find_node(origin.path().nodes().next_back()?)?;
        match &kept.content {
            KeptContent::Updated { update, is_repeat } => Some(Self::Update {
                node,
                origin,
                update: decode_update::<S>(update).ok()?,
                is_repeat: *is_repeat,
            }),
            KeptContent::Task { phase } => Some(Self::Task {
                node,
                origin,
                phase: TaskPhase::of_stored(phase),
            }),
            _ => None,
        }
    }
}
