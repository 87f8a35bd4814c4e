//! What unfinished tasks leave behind when new input or an update ends their step.

use super::{machine::Machine, task::Finished};
use crate::{
    batch::{self, Batch, decode_update},
    checkpoint::{
        notes::Notes,
        record::{Next, PartKind},
    },
    error::Error,
    graph::targets::Targets,
    state::{GraphState, ops, undo::UndoLog},
};

/// For each unfinished task that stored parts of these `kinds`, those parts as one update.
pub(crate) fn left_parts<S: GraphState>(next: &Next, notes: &Notes, kinds: &[PartKind]) -> Result<Batch<S>, Error> {
    let mut batch = Batch::<S>::new();
    for (&index, notes) in notes.0.iter().filter(|(_, notes)| notes.result.is_none()) {
        let parts = notes.parts.values().filter(|part| kinds.contains(&part.kind));
        let parts = parts.map(|part| decode_update::<S>(&part.update)).collect::<Result<Vec<_>, _>>()?;
        if let (Some(task), Some(mut update)) = (next.tasks.get(index), parts.into_iter().reduce(S::combine)) {
            ops::prepare::<S>(&mut update);
            batch.push((task.node.clone(), update));
        }
    }
    Ok(batch)
}

impl<S: GraphState, C: Send + Sync + 'static> Machine<S, C> {
    /// Stages `parts` with no edge following them. If a reducer refuses one they are dropped, like a refused step.
    pub(crate) fn keep_parts(&mut self, mut parts: Batch<S>) -> Result<(), Error> {
        parts.retain(|(node, _)| self.topology.find(node).is_some());
        if parts.is_empty() {
            return Ok(());
        }
        let mut undo = UndoLog::recording();
        if batch::apply(&mut self.state, parts.clone(), &mut undo, None).is_err() {
            self.state.revert(&mut undo);
            return Ok(());
        }
        let tasks = parts.into_iter().filter_map(|(node, update)| {
            Some(Finished { node: self.topology.find(&node)?, update, targets: Targets::default(), encoded: None })
        });
        self.stage_writes(tasks.collect()).map(drop)
    }
}
