//! What the executor tells a stream. `app` turns these into the typed, public events.

use std::{any::Any, sync::Arc};

use crate::{
    engine::{
        ctx::question::PendingQuestion,
        event::{Origin, StreamMode, sink::GraphEvent},
    },
    error::Error,
    state::{GraphState, ops},
    storage::record::{Source, StoredJoin},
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

/// Nodes are named by their indexes.
#[derive(Clone)]
pub(crate) enum ExecutorEvent<S: GraphState> {
    Values(Arc<S>),
    Update {
        node: usize,
        origin: Origin,
        update: S::Update,
        /// Whether an earlier call ran the task, and this one only found its result.
        earlier: bool,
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
            earlier,
            ..
        } = self
        {
            let origin = (!earlier).then_some(origin);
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
}
