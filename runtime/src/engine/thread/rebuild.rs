//! Rebuilds a state: a snapshot, and then the writes along one chain of parents.

use std::sync::Arc;

use crate::{
    engine::{
        batch,
        batch::decode_batch,
        migrate::{
            fields::{check_fields, no_longer_apply},
            versions::{convert_step, from_earlier},
        },
    },
    error::{Error, ErrorKind},
    state::{
        GraphState,
        encoding::decode_values,
        ops,
        ops::Tracked,
        schema::Storage,
        undo::UndoLog,
        version::{Conversion, Upgrade},
    },
    storage::{
        checkpoint::Record,
        record::{
            Checkpoint, Checkpoints, DecodedRecord, StoredSnapshot, damaged,
            journal::Journal,
            skim::{Skimmed, skim},
        },
    },
};

/// The state at the checkpoint `id`. It goes on from `known`, an earlier state, if that is on the
/// way.
pub(crate) fn rebuild<S: GraphState>(
    checkpoints: &Checkpoints,
    id: u64,
    known: Option<(u64, Tracked<S>)>,
) -> Result<Tracked<S>, Error> {
    rebuild_step(checkpoints, id, known, &mut Journal::default())
}

/// [`rebuild`], which also brings the writes in the `journal` of the step after `id` to the version
/// of `S`.
pub(super) fn rebuild_step<S: GraphState>(
    checkpoints: &Checkpoints,
    id: u64,
    mut known: Option<(u64, Tracked<S>)>,
    journal: &mut Journal,
) -> Result<Tracked<S>, Error> {
    let version = checkpoints
        .get(&id)
        .ok_or_else(|| damaged(id, "is no checkpoint"))?
        .version;
    if version != S::SCHEMA.version {
        return from_earlier::<S, _>(EarlierVersion {
            checkpoints,
            id,
            version,
            journal,
        });
    }
    let mut chain = Vec::new();
    let mut at = id;
    let mut state = loop {
        if let Some((_, state)) = known.take_if(|(known, _)| *known == at) {
            break state;
        }
        let checkpoint = checkpoints
            .get(&at)
            .ok_or_else(|| damaged(at, "is no checkpoint"))?;
        if checkpoint.version != version {
            return Err(damaged(id, "builds on another version of the state"));
        }
        if let Some(snapshot) = &checkpoint.snapshot {
            break restore(snapshot)?;
        }
        if checkpoint.parent >= at {
            return Err(damaged(at, "does not follow its parent"));
        }
        chain.push(checkpoint);
        at = checkpoint.parent;
    };
    for checkpoint in chain.into_iter().rev() {
        advance(&mut state, checkpoint)?;
    }
    state.end_replay()?;
    Ok(state)
}

/// Rebuilds a checkpoint as the version before, and converts it.
struct EarlierVersion<'a> {
    checkpoints: &'a Checkpoints,
    id: u64,
    version: u32,
    journal: &'a mut Journal,
}

impl<New: GraphState> Upgrade<New> for EarlierVersion<'_> {
    type Output = Result<Tracked<New>, Error>;

    fn stored_version(&self) -> u32 {
        self.version
    }

    fn run<Old: GraphState>(self, conversion: &Conversion<Old, New>) -> Self::Output {
        let old = rebuild_step::<Old>(self.checkpoints, self.id, None, self.journal).map_err(
            |cause| {
                if cause.kind() != ErrorKind::GraphChanged || self.version != Old::SCHEMA.version {
                    return cause;
                }
                let message = format!(
                    "`{}` must read all that version {} stored",
                    Old::SCHEMA.name,
                    self.version
                );
                Error::new(ErrorKind::GraphChanged, message).caused_by(cause)
            },
        )?;
        convert_step(conversion, &old.value, self.journal)?;
        let state = conversion.state(Arc::unwrap_or_clone(old.value))?;
        Ok(Tracked::new(Arc::new(state)))
    }
}

fn restore<S: GraphState>(snapshot: &StoredSnapshot) -> Result<Tracked<S>, Error> {
    check_fields(S::SCHEMA, &snapshot.fields)?;
    let mut state = ops::blank::<S>();
    decode_values(&mut state, &snapshot.values)?;
    Ok(Tracked::new(Arc::new(state)))
}

/// Replays one checkpoint's writes. A field that is stored whole takes its stored value instead.
fn advance<S: GraphState>(state: &mut Tracked<S>, checkpoint: &Checkpoint) -> Result<(), Error> {
    let is_whole = |field: usize| S::SCHEMA.fields[field].storage == Storage::Whole;
    for writes in &checkpoint.writes {
        let mut batch = decode_batch::<S>(writes)?;
        if S::SCHEMA.has_whole {
            for (_, update) in &mut batch {
                ops::discard::<S>(update, &is_whole);
            }
        }
        batch::apply(state, batch, &mut UndoLog::replaying(), None)
            .map_err(|cause| no_longer_apply(S::SCHEMA, cause))?;
    }
    checkpoint
        .whole
        .as_ref()
        .map_or(Ok(()), |whole| decode_values(state.edit(is_whole), whole))
}

/// Rebuilds the newest checkpoint in `records`, of which the first is a snapshot, and returns its
/// number and its state. It skims the records, and gives up on anything that [`rebuild`] would have
/// to convert or explain.
pub(super) fn quick_replay<S: GraphState>(records: &[Record]) -> Option<(u64, Tracked<S>)> {
    let [base, tail @ ..] = records else {
        return None;
    };
    // The log may hold other branches too, so the parents are followed back from the newest
    // checkpoint.
    let mut chain = Vec::with_capacity(tail.len());
    let mut newest = None;
    let mut wanted = None;
    for record in tail.iter().rev() {
        if let Skimmed::Step(step) = skim(record)?
            && wanted.is_none_or(|wanted| wanted == record.sequence)
        {
            newest.get_or_insert(record.sequence);
            wanted = Some(step.parent);
            chain.push(step);
        }
    }
    if wanted? != base.sequence {
        return None;
    }

    let base = DecodedRecord::decode(base).ok()?.into_root_checkpoint()?;
    if base.version != S::SCHEMA.version {
        return None;
    }
    let mut state = restore(&base.snapshot?).ok()?;
    let mut checkpoint = Checkpoint::default();
    for step in chain.into_iter().rev() {
        step.read_writes(&mut checkpoint)?;
        advance(&mut state, &checkpoint).ok()?;
    }
    state.end_replay().ok()?;
    Some((newest?, state))
}
