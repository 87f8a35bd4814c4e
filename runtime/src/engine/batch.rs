//! The rules by which the updates of one step meet.

use std::borrow::BorrowMut;

use crate::{
    error::{Error, ErrorKind},
    state::{GraphState, encoding::schema_mismatch, ops, ops::Tracked, undo::UndoLog},
    storage::record::{
        Checkpoint, Name, StoredFrontier, StoredWrite, TaskResult, journal::Journal,
    },
    util::{codec, codec::Blob},
};

/// Updates with the names of their nodes, in the order in which they apply.
pub(crate) type Batch<S> = Vec<(Name, <S as GraphState>::Update)>;

pub(crate) fn encode_update<S: GraphState>(update: &S::Update) -> Result<Blob, Error> {
    codec::encode("the update", update)
}

pub(crate) fn decode_update<S: GraphState>(update: &Blob) -> Result<S::Update, Error> {
    codec::decode("an update", update).map_err(|error| schema_mismatch(S::SCHEMA, error))
}

pub(crate) fn decode_batch<S: GraphState>(writes: &[StoredWrite]) -> Result<Batch<S>, Error> {
    writes
        .iter()
        .map(|write| Ok((write.node.clone(), decode_update::<S>(&write.update)?)))
        .collect()
}

/// The tasks of a begun step that have finished, each with its node.
pub(crate) fn finished<'a>(
    next: &'a StoredFrontier,
    journal: &'a Journal,
) -> impl Iterator<Item = (&'a Name, &'a TaskResult)> {
    journal.tasks.iter().filter_map(|(&index, task)| {
        let node = &next.tasks.get(index)?.node;
        Some((node, task.result.as_ref()?))
    })
}

/// Refuses two exclusive writes to a field, and drops the other writes to a field that one task
/// overwrites.
fn reconcile<S: GraphState>(batch: &mut [(Name, impl BorrowMut<S::Update>)]) -> Result<(), Error> {
    if batch.len() < 2 {
        return Ok(());
    }
    // For each field, the update that writes it exclusively.
    let mut owners = vec![None; S::SCHEMA.fields.len()];
    for (index, (node, update)) in batch.iter().enumerate() {
        let mut clash = None;
        ops::written::<S>(update.borrow(), &mut |field, exclusive| {
            if exclusive && let Some(first) = owners[field].replace(index) {
                clash.get_or_insert((field, first));
            }
        });
        if let Some((field, first)) = clash {
            return Err(conflict::<S>(field, &batch[first].0, node));
        }
    }
    if owners.iter().any(Option::is_some) {
        for (index, (_, update)) in batch.iter_mut().enumerate() {
            let is_overwritten = |field: usize| owners[field].is_some_and(|owner| owner != index);
            ops::discard::<S>(update.borrow_mut(), &is_overwritten);
        }
    }
    Ok(())
}

fn conflict<S: GraphState>(field: usize, first: &str, second: &str) -> Error {
    let field = &S::SCHEMA.fields[field];
    let (verb, cure) = match field.reducer {
        "" => (
            "wrote",
            "give the field a reducer, or let only one of them write it",
        ),
        _ => ("overwrote", "let only one of them overwrite it"),
    };
    let message = format!(
        "`{first}` and `{second}` both {verb} `{}` in one step; {cure}",
        field.name
    );
    Error::new(ErrorKind::Conflict, message).in_node(second)
}

/// Applies a step's updates, and adds them as they took effect to `collected`.
pub(crate) fn apply<S: GraphState>(
    state: &mut Tracked<S>,
    mut batch: Vec<(Name, impl BorrowMut<S::Update>)>,
    undo: &mut UndoLog<S>,
    mut collected: Option<&mut S::Update>,
) -> Result<(), Error> {
    reconcile::<S>(&mut batch)?;
    for (node, update) in &mut batch {
        let update: &mut S::Update = (*update).borrow_mut();
        if let Some(collected) = &mut collected {
            ops::append::<S>(collected, update.clone());
        }
        state
            .apply(update, undo)
            .map_err(|error| error.in_node(node))?;
    }
    Ok(())
}

/// Applies the whole `batch`, or none of it if it is refused. Says whether it applied.
pub(crate) fn try_apply<S: GraphState>(state: &mut Tracked<S>, batch: Batch<S>) -> bool {
    let mut undo = UndoLog::recording();
    let is_applied = apply(state, batch, &mut undo, None).is_ok();
    if !is_applied {
        state.revert(&mut undo);
    }
    is_applied
}

/// [`try_apply`] for what the finished tasks of a begun step wrote.
pub(crate) fn apply_finished<S: GraphState>(
    state: &mut Tracked<S>,
    next: &StoredFrontier,
    journal: &Journal,
) -> Result<bool, Error> {
    let mut batch = Batch::<S>::new();
    for (node, result) in finished(next, journal) {
        batch.push((node.clone(), decode_update::<S>(&result.update)?));
    }
    Ok(try_apply(state, batch))
}

/// Brings `state` from the start of a visit to the last of its `checkpoints`.
pub(crate) fn replay<S: GraphState>(
    state: &mut Tracked<S>,
    checkpoints: &[Checkpoint],
    mut collected: Option<&mut S::Update>,
) -> Result<(), Error> {
    for (number, checkpoint) in checkpoints.iter().enumerate() {
        for writes in &checkpoint.writes {
            // The first checkpoint holds the input, which is no write of the subgraph's.
            let collected = if number == 0 {
                None
            } else {
                collected.as_deref_mut()
            };
            let batch = decode_batch::<S>(writes)?;
            apply(state, batch, &mut UndoLog::replaying(), collected)?;
        }
    }
    state.end_replay()
}
