//! Converts what an earlier version of a state stored, one version at a time.
//!
//! A step that several deploys have worked on holds writes of several versions. Each conversion
//! takes those of its own and leaves the later ones.

use std::sync::Arc;

use super::{fields::check_fields, writes::convert_writes};
use crate::{
    engine::batch::{decode_update, encode_update, replay},
    error::{Error, ErrorKind},
    state::{
        GraphState,
        ops::Tracked,
        schema::Schema,
        version::{Conversion, Upgrade},
    },
    storage::record::{
        Checkpoint, DECLARED, PartKind, Source, StoredTask,
        journal::{Journal, Visit},
    },
    util::codec::Blob,
};

pub(crate) fn check_version(schema: &Schema, stored: u32) -> Result<(), Error> {
    if stored == schema.version {
        Ok(())
    } else {
        Err(other_version(schema, stored))
    }
}

fn other_version(schema: &Schema, stored: u32) -> Error {
    let state = schema.name;
    let version = schema.version;
    let message = if stored > version {
        format!(
            "it was stored with version {stored} of `{state}`, and this program has version \
             {version}; leave the thread to a program with version {stored} or later"
        )
    } else {
        format!(
            "it was stored with version {stored} of `{state}`, from which version {version} has \
             no conversion; keep the old struct, and name it in `#[state(version = {version}, \
             from = OldStruct)]`"
        )
    };
    Error::new(ErrorKind::GraphChanged, message)
}

/// Runs `work`, which is about another version than that of `S`, with the version before `S`.
pub(crate) fn from_earlier<S: GraphState, T>(
    work: impl Upgrade<S, Output = Result<T, Error>>,
) -> Result<T, Error> {
    let stored = work.stored_version();
    S::upgrade(work).unwrap_or_else(|| Err(other_version(S::SCHEMA, stored)))
}

/// Converts the pending writes of a step that began at `before`, and those of the subgraphs that
/// share its state.
pub(crate) fn convert_step<Old: GraphState, New: GraphState>(
    conversion: &Conversion<Old, New>,
    before: &Old,
    journal: &mut Journal,
) -> Result<(), Error> {
    let mut updates = Vec::new();
    for task in journal.tasks.values_mut() {
        if let Some(result) = &mut task.result
            && result.version == Old::SCHEMA.version
        {
            result.version = New::SCHEMA.version;
            result.schema = New::SCHEMA.fingerprint;
            updates.push(&mut result.update);
        }
    }
    if !convert_writes(conversion, before, vec![updates])? {
        // The step was bound to be refused, which voids its results.
        for task in journal.tasks.values_mut() {
            task.result = None;
        }
    }
    for task in journal
        .tasks
        .values_mut()
        .filter(|task| task.result.is_none())
    {
        for kind in [PartKind::Done, PartKind::StandIn] {
            // A task's parts apply one after the other, so each counts as a step.
            let mut steps = Vec::new();
            for part in task.parts.values_mut() {
                if part.kind == kind && part.version == Old::SCHEMA.version {
                    part.version = New::SCHEMA.version;
                    steps.push(vec![&mut part.update]);
                }
            }
            if !convert_writes(conversion, before, steps)? {
                task.parts.retain(|_, part| part.kind != kind);
            }
        }
        // A subgraph with an input has a state of its own, which `upgrade_visit` converts.
        if let Some(Visit { steps, journal }) = task.visits.get_mut(DECLARED)
            && let Some(first) = steps.checkpoints().first()
            && first.source != Source::Input
        {
            convert_visit(conversion, before, steps.checkpoints_mut(), journal)?;
        }
    }
    Ok(())
}

/// Converts the leading `checkpoints` that have the old version, and the step after them.
fn convert_visit<Old: GraphState, New: GraphState>(
    conversion: &Conversion<Old, New>,
    start: &Old,
    checkpoints: &mut [Checkpoint],
    journal: &mut Journal,
) -> Result<(), Error> {
    let count = checkpoints
        .iter()
        .take_while(|checkpoint| checkpoint.version == Old::SCHEMA.version)
        .count();
    let mut state = Tracked::new(Arc::new(start.clone()));
    replay(&mut state, &checkpoints[..count], None)?;
    if count == checkpoints.len() {
        convert_step(conversion, &state.value, journal)?;
    }
    let mut steps = Vec::new();
    for checkpoint in &mut checkpoints[..count] {
        checkpoint.version = New::SCHEMA.version;
        for batch in &mut checkpoint.writes {
            steps.push(batch.iter_mut().map(|write| &mut write.update).collect());
        }
    }
    convert_writes(conversion, start, steps).map(drop)
}

/// An input applies to the default state, so it becomes the whole state that it led to. Returns
/// that state as an `Old`.
fn convert_input<Old: GraphState, New: GraphState>(
    conversion: &Conversion<Old, New>,
    input: &mut Blob,
) -> Result<Old, Error> {
    let mut start = Old::default();
    start.apply(decode_update::<Old>(input)?)?;
    *input = encode_update::<New>(&conversion.state(start.clone())?.into_update())?;
    Ok(start)
}

/// Brings the visit of a subgraph that started from an input to the version of `S`.
pub(super) fn upgrade_visit<S: GraphState>(visit: &mut Visit) -> Result<(), Error> {
    struct VisitUpgrade<'a>(&'a mut Visit, u32);

    impl<New: GraphState> Upgrade<New> for VisitUpgrade<'_> {
        type Output = Result<(), Error>;

        fn stored_version(&self) -> u32 {
            self.1
        }

        fn run<Old: GraphState>(self, conversion: &Conversion<Old, New>) -> Self::Output {
            upgrade_visit::<Old>(self.0)?;
            let Some((first, later)) = self.0.steps.checkpoints_mut().split_first_mut() else {
                return Ok(());
            };
            let Some(input) = first.writes.iter_mut().flatten().next() else {
                return Ok(());
            };
            let start = convert_input(conversion, &mut input.update)?;
            first.version = New::SCHEMA.version;
            first.fields.clear();
            convert_visit(conversion, &start, later, &mut self.0.journal)
        }
    }

    match visit.steps.checkpoints().first() {
        Some(first) if first.version == S::SCHEMA.version => check_fields(S::SCHEMA, &first.fields),
        Some(&Checkpoint { version, .. }) => from_earlier::<S, _>(VisitUpgrade(visit, version)),
        None => Ok(()),
    }
}

/// Brings the input that a subgraph was sent to the version of `S`.
pub(super) fn upgrade_input<S: GraphState>(task: &mut StoredTask) -> Result<(), Error> {
    struct InputUpgrade<'a>(&'a mut StoredTask);

    impl<New: GraphState> Upgrade<New> for InputUpgrade<'_> {
        type Output = Result<(), Error>;

        fn stored_version(&self) -> u32 {
            self.0.version
        }

        fn run<Old: GraphState>(self, conversion: &Conversion<Old, New>) -> Self::Output {
            upgrade_input::<Old>(self.0)?;
            self.0.version = New::SCHEMA.version;
            if let Some(input) = &mut self.0.payload {
                convert_input(conversion, input)?;
            }
            Ok(())
        }
    }

    if [0, S::SCHEMA.version].contains(&task.version) {
        Ok(())
    } else {
        from_earlier::<S, _>(InputUpgrade(task))
    }
}
