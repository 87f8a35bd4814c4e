//! A thread at one checkpoint, with its values as JSON.

use std::time::SystemTime;

use serde_json::{Map, Value};

use super::{call::CONTEXT_KEY, output};
use crate::{
    app::CheckpointId,
    engine::{
        ctx::question::PendingQuestion,
        event::TaskId,
        graph::{
            node_types::{AnyState, GraphTypes},
            wiring::Wiring,
        },
    },
    error::Error,
    storage::record::{
        Checkpoint, DECLARED, Source, StoredWrite,
        journal::{Journal, TaskJournal},
        mark::StopReason,
    },
    util::clock,
};

/// What a [`crate::Snapshot`] says, as data.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Snapshot {
    /// `None` on a thread without a checkpoint, and inside a subgraph.
    pub id: Option<CheckpointId>,
    /// The checkpoint before it.
    pub parent: Option<CheckpointId>,
    /// The state, with the writes of the tasks that have finished.
    pub values: Map<String, Value>,
    /// The tasks of the step after it.
    pub tasks: Vec<Task>,
    /// Whether input is due, and no task.
    pub is_before_input: bool,
    /// In a history, what that input was.
    pub input: Option<Map<String, Value>>,
    /// Why the thread stopped, if this is where it stands.
    pub stop_reason: Option<StopReason>,
    /// The number of the step that led here.
    pub step: i64,
    /// What made the checkpoint.
    pub source: Source,
    /// When that was.
    pub created_at: SystemTime,
    /// The metadata of its call.
    pub metadata: Map<String, Value>,
    /// The [context](super::Call::context) of that call.
    pub context: Map<String, Value>,
}

/// One task of a [`Snapshot`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Task {
    /// Its id.
    pub id: TaskId,
    /// The name of its node, or of the successor if that node is due and was removed.
    pub node: String,
    /// Whether it has finished, so that its writes are among the values.
    pub is_finished: bool,
    /// What it wrote. A history also has this for the tasks that finished later.
    pub update: Option<Map<String, Value>>,
    /// Why it failed.
    pub error: Option<String>,
    /// What it waits for, at any depth.
    pub questions: Vec<PendingQuestion>,
    /// Where its subgraph stands, if that has begun.
    pub subgraph: Option<Box<Snapshot>>,
}

/// One graph's part of a thread.
pub(super) struct Level<'a> {
    pub(super) wiring: &'static Wiring,
    pub(super) types: &'a dyn GraphTypes,
    /// The state that the step's tasks are given.
    pub(super) state: AnyState,
    pub(super) checkpoint: &'a Checkpoint,
    pub(super) journal: &'a Journal,
    pub(super) results: &'a [StoredWrite],
}

impl Level<'_> {
    pub(super) fn snapshot(&self, id: u64, values: Map<String, Value>) -> Result<Snapshot, Error> {
        let checkpoint = self.checkpoint;
        let shown = |update| output::update(Some(self.wiring.schema), update);
        // Beside a snapshot some writes may be left out, and then their places say nothing.
        let has_results = self.results.len() == checkpoint.next.tasks.len();
        let mut tasks = Vec::new();
        for (index, due) in checkpoint.next.tasks.iter().enumerate() {
            let mut task = Task {
                id: TaskId::derive(checkpoint.run, checkpoint.step.saturating_add(1), index),
                node: due.node.to_string(),
                is_finished: false,
                update: None,
                error: None,
                questions: Vec::new(),
                subgraph: None,
            };
            if has_results {
                task.update = Some(shown(&self.results[index].update)?);
            }
            if let Some(journal) = self.journal.tasks.get(&index) {
                task.error.clone_from(&journal.failure);
                match &journal.result {
                    Some(result) => {
                        task.is_finished = true;
                        task.update = Some(shown(&result.update)?);
                    }
                    None => task.subgraph = self.inside(&due.node, journal)?.map(Box::new),
                }
            }
            tasks.push(task);
        }
        for open in self.journal.open_questions() {
            let index = open.path.first().map_or(open.task, |segment| segment.task);
            if let Some(task) = tasks.get_mut(index) {
                task.questions.push(PendingQuestion::new(open.question));
            }
        }
        self.replace_removed(&mut tasks);
        let mut metadata = checkpoint.decoded_metadata();
        let context = match metadata.remove(CONTEXT_KEY) {
            Some(Value::Object(context)) => context,
            _ => Map::new(),
        };
        let input = self.results.first().filter(|_| checkpoint.next.input);
        let known = |id| (id != 0).then_some(CheckpointId(id));
        Ok(Snapshot {
            id: known(id),
            parent: known(checkpoint.parent),
            values,
            tasks,
            is_before_input: checkpoint.next.input,
            input: input.map(|write| shown(&write.update)).transpose()?,
            stop_reason: None,
            step: checkpoint.step,
            source: checkpoint.source,
            created_at: clock::from_ms(checkpoint.created_ms),
            metadata,
            context,
        })
    }

    /// Shows the due tasks of a removed node as one task of its successor, if that is not due
    /// anyway.
    fn replace_removed(&self, tasks: &mut Vec<Task>) {
        let topology = self.wiring.topology;
        let is_due = |task: &Task, node: &str| task.node == node && task.update.is_none();
        for removed in topology.former.removed {
            let gone = Vec::from_iter(tasks.extract_if(.., |task| is_due(task, removed.name)));
            if let Some(mut task) = gone.into_iter().next()
                && let Some(successor) = removed.successor.map(|node| topology.name_of(node))
                && !tasks.iter().any(|task| is_due(task, successor))
            {
                task.node = successor.into();
                tasks.push(task);
            }
        }
    }

    fn inside(&self, node: &str, journal: &TaskJournal) -> Result<Option<Snapshot>, Error> {
        let found = || {
            let node = self.wiring.topology.find(node)?;
            let types = self.types.types_of(node).subgraph?;
            Some((
                self.wiring.subgraph(node)?,
                types,
                journal.visits.get(DECLARED)?,
            ))
        };
        let Some((wiring, types, visit)) = found() else {
            return Ok(None);
        };
        let mut visit = visit.clone();
        let shared = (!types.takes_input).then(|| self.state.clone());
        let state = (types.fit_state)(&mut visit, shared)?;
        let Some(checkpoint) = visit.steps.checkpoints().last() else {
            return Ok(None);
        };
        let values = output::stored_values(Some(wiring.schema), &(types.encode_state)(&state)?)?;
        let level = Level {
            wiring,
            types: types.graph,
            state,
            checkpoint,
            journal: &visit.journal,
            results: &[],
        };
        level.snapshot(0, values).map(Some)
    }
}
