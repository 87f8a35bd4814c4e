//! What the page needs beside the writes to know the state after each step.
//!
//! The page's script works out plain fields, and those whose reducer collects, from the writes
//! alone, since such values may be far larger than their writes. Any other field is "patched": each
//! step carries a [`Patch`] that says how its value changed.

use std::{collections::HashMap, sync::Arc};

use serde_json::{Map, Value};

use super::{
    changes::FoldRule,
    diff::{Patch, diff},
    timeline::TimelineStep,
};
use crate::{
    error::Error,
    storage::record::{Checkpoint, Checkpoints, StoredField, damaged},
    util::codec::{Blob, to_json},
};

/// Runs reducers, which takes the user's types.
pub(super) trait FieldReplay: Send + Sync {
    /// The value at the checkpoint `id` of the field stored as `name`, or `None` if the program's
    /// types can no longer rebuild it.
    fn field(&mut self, checkpoints: &Checkpoints, id: u64, name: &str) -> Option<Value>;
}

/// The patched fields as the page has them after one checkpoint.
#[derive(Clone)]
pub(super) struct PatchedState {
    /// That of the checkpoint.
    pub(super) id: u64,
    fields: Arc<[StoredField]>,
    values: Map<String, Value>,
}

/// Fills in the changes of the root graph's `steps`, which go on from `start` if there is one.
/// Returns the state at the newest checkpoint.
pub(super) fn add_changes(
    steps: &mut [TimelineStep],
    checkpoints: &Checkpoints,
    start: Option<PatchedState>,
    replay: &mut dyn FieldReplay,
) -> Result<Option<PatchedState>, Error> {
    // A thread branches, so a checkpoint may have several children. Its state is kept in `parents`
    // until the last of them has taken it.
    let mut last_children = HashMap::new();
    for id in steps.iter().filter_map(|step| step.id) {
        last_children.insert(checkpoints[&id].parent, id);
    }
    let mut parents = HashMap::<u64, PatchedState>::new();
    let mut newest = start;
    for step in steps {
        let Some(id) = step.id else {
            continue;
        };
        if let Some(state) = newest.take()
            && last_children.contains_key(&state.id)
        {
            parents.insert(state.id, state);
        }
        let checkpoint = &checkpoints[&id];
        let parent = match last_children.get(&checkpoint.parent) {
            Some(&last) if last == id => parents.remove(&checkpoint.parent),
            _ => parents.get(&checkpoint.parent).cloned(),
        };
        let state = if let Some(mut state) = parent
            && leads_to(&checkpoints[&state.id], checkpoint)
        {
            state.id = id;
            step.changes.patches =
                state.advance(checkpoint, &mut |name| replay.field(checkpoints, id, name))?;
            state
        } else if let Some(snapshot) = &checkpoint.snapshot {
            let all = fields_of(&snapshot.values)?;
            let values = patched(&snapshot.fields)
                .filter_map(|field| all.get_key_value(&*field.name))
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect();
            step.changes.fields = Some(FoldRule::of_all(&snapshot.fields));
            step.changes.values = Some(all);
            PatchedState {
                id,
                fields: snapshot.fields.as_slice().into(),
                values,
            }
        } else {
            return Err(damaged(id, "does not follow its parent"));
        };
        newest = Some(state);
    }
    Ok(newest)
}

/// Whether the writes of `child` are all that separates it from `parent`. For a child with a
/// snapshot they may not be, because `Durability::Exit` then leaves out the steps between.
fn leads_to(parent: &Checkpoint, child: &Checkpoint) -> bool {
    let is_next_step = child.schema == parent.schema
        && child.version == parent.version
        && child.step == parent.step.saturating_add(1);
    child.snapshot.is_none() || is_next_step
}

impl PatchedState {
    /// Brings `values` up to `checkpoint`, and returns the patches that do the same on the
    /// page. `replay` gives the value of a field that was written but is not stored whole.
    fn advance(
        &mut self,
        checkpoint: &Checkpoint,
        replay: &mut dyn FnMut(&str) -> Option<Value>,
    ) -> Result<Vec<(String, Patch)>, Error> {
        let mut patches = Vec::new();
        if patched(&self.fields).next().is_none() {
            return Ok(patches);
        }
        let mut stored = match (&checkpoint.snapshot, &checkpoint.whole) {
            (Some(snapshot), _) => fields_of(&snapshot.values)?,
            (None, Some(whole)) => fields_of(whole)?,
            (None, None) => Map::new(),
        };
        let mut updates = Vec::new();
        for write in checkpoint.writes.iter().flatten() {
            updates.push(fields_of(&write.update)?);
        }
        for StoredField { name, .. } in patched(&self.fields) {
            let is_written = || updates.iter().any(|update| update.contains_key(&**name));
            let new = match stored.remove(&**name) {
                None if is_written() => replay(name),
                None => continue,
                stored => stored,
            };
            let patch = match (self.values.remove(&**name), &new) {
                (Some(old), Some(new)) => diff(&old, new),
                (None, Some(new)) => Some(Patch::Set(new.clone())),
                (_, None) => Some(Patch::Unknown),
            };
            patches.extend(patch.map(|patch| (name.to_string(), patch)));
            self.values.extend(new.map(|new| (name.to_string(), new)));
        }
        Ok(patches)
    }
}

fn patched(fields: &[StoredField]) -> impl Iterator<Item = &StoredField> {
    fields
        .iter()
        .filter(|field| FoldRule::of(field) == FoldRule::Patched)
}

fn fields_of(blob: &Blob) -> Result<Map<String, Value>, Error> {
    match to_json("the state", blob)? {
        Value::Object(fields) => Ok(fields),
        _ => Ok(Map::new()),
    }
}
