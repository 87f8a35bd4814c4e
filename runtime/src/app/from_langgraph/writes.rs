//! Finds the writes that take our state from one of LangGraph's checkpoints to the next.
//!
//! LangGraph's values are the truth. Its own writes may not lead to them here, because its reducers
//! differ, and may be as large as the state, as those of a subgraph are. So they are one of several
//! ways that are tried for each field, of which the last is to overwrite it.

use std::collections::{BTreeMap, BTreeSet};

use rmpv::Value;

use super::{
    diff,
    level::{Field, FieldWrite, Level},
    mapping::Mapped,
    python,
    report::refusal,
    saved::{Saved, Write, is_field},
};
use crate::{
    engine::graph::erased::ErasedState,
    error::Error,
    state::schema::ADD_MESSAGES,
    storage::record::{Name, StoredWrite},
    util::codec::{self, Blob, Tree},
};

/// The first error of each field that does not fit, by LangGraph's name for it. The conversion goes
/// on without such a field, so that one dry run finds them all.
pub(super) type UnfitFields = BTreeMap<String, Error>;

/// The writes to one field, each with the place of its writer.
type Attributed = Vec<(usize, FieldWrite)>;

/// The step between two checkpoints.
pub(super) struct Step<'a> {
    pub(super) level: Level<'a>,
    /// The checkpoint before, if it is at hand.
    pub(super) before: Option<&'a Saved>,
    pub(super) after: &'a Saved,
    /// Our nodes that count as having run. There is at least one.
    pub(super) writers: Vec<Name>,
    /// What LangGraph has recorded of the step, each with the place of its writer.
    pub(super) recorded: Vec<(usize, &'a Write)>,
    /// Whether the writes also go to a parent graph, for which it matters what exactly they were.
    pub(super) is_inside: bool,
}

impl Step<'_> {
    /// Applies the step to `state`, and returns its batches. The first has a write for each writer.
    pub(super) fn apply(
        &self,
        state: &mut dyn ErasedState,
        unfit: &mut UnfitFields,
    ) -> Result<Vec<Vec<StoredWrite>>, Error> {
        let stored = self.after.values.keys();
        let written = self.recorded.iter().map(|(_, write)| &write.channel);
        let earlier = self
            .before
            .into_iter()
            .flat_map(|before| before.values.keys());
        let channels: BTreeSet<_> = stored.chain(written).chain(earlier).collect();

        let mut updates = vec![Vec::new(); self.writers.len()];
        let mut fields = Vec::new();
        for channel in channels.into_iter().filter(|channel| is_field(channel)) {
            if unfit.contains_key(channel) {
                continue;
            }
            match self.writes_to(channel, state) {
                Ok(None) => {}
                Ok(Some((field, writes))) => {
                    fields.push(field);
                    for (writer, write) in writes {
                        updates[writer].push((field, write));
                    }
                }
                Err(error) => _ = unfit.insert(channel.clone(), error),
            }
        }
        let mut batch = Vec::new();
        for (node, writes) in self.writers.iter().zip(updates) {
            let node = node.clone();
            let update = self.level.update(writes)?;
            batch.push(StoredWrite { node, update });
        }
        state.apply(&batch)?;

        let mut batches = vec![batch];
        for field in fields {
            batches.extend(self.restore_repeated_ids(field, state)?);
        }
        Ok(batches)
    }

    fn writes_to<'c>(
        &self,
        channel: &'c str,
        state: &dyn ErasedState,
    ) -> Result<Option<(Field<'c>, Attributed)>, Error> {
        let Some(field) = self.level.field(channel)? else {
            return Ok(None);
        };
        let old = self
            .before
            .map(|before| before.value(channel))
            .transpose()?
            .flatten();
        let writes = match self.after.value(channel)? {
            Some(new) => self.writes_for_value(field, old, new, state)?,
            None => self.writes_without_value(field, old.is_some(), state)?,
        };
        Ok(Some((field, writes)))
    }

    fn writes_for_value(
        &self,
        field: Field<'_>,
        old: Option<&Value>,
        new: &Value,
        state: &dyn ErasedState,
    ) -> Result<Attributed, Error> {
        let first_writer = self.recorded_for(field).next().map(|(writer, _)| *writer);
        let writer = first_writer.unwrap_or(0);
        let is_exact = self.is_inside && first_writer.is_some();
        if old == Some(new) && !is_exact {
            return Ok(Vec::new());
        }
        if let Some(appended) = self.appended(field, old, new)?.filter(|_| !is_exact) {
            return Ok(vec![(writer, appended)]);
        }

        let overwrite = vec![(writer, self.level.set(field, python::plain(new)?)?)];
        let wanted = self.value_after(field, &overwrite, &*(self.level.blank_state)())?;
        let known = value_of(field, state)?;
        if known == wanted && !is_exact {
            return Ok(Vec::new());
        }
        if field.spec.reducer.is_empty() {
            return Ok(overwrite);
        }
        let guessed = diff::operations(field.spec.reducer, &known, &wanted);
        let guessed = guessed.map(|operations| vec![(writer, FieldWrite::Reduce(operations))]);
        let recorded = self.recorded_writes(field).ok();
        let ways = match is_exact {
            true => [recorded, guessed],
            false => [guessed, recorded],
        };
        let leads_there = |way: &Attributed| {
            let value = self.value_after(field, way, state);
            value.is_ok_and(|value| value == wanted)
        };
        Ok(ways
            .into_iter()
            .flatten()
            .find(leads_there)
            .unwrap_or(overwrite))
    }

    /// The write for a list that has only grown, as a chat does. Its earlier items are compared as
    /// bytes and not converted, which is most of the time of an import.
    fn appended(
        &self,
        field: Field<'_>,
        old: Option<&Value>,
        new: &Value,
    ) -> Result<Option<FieldWrite>, Error> {
        let is_list = [ADD_MESSAGES, "append"].contains(&field.spec.reducer);
        let lists = old.and_then(Value::as_array).zip(new.as_array());
        let added = lists.and_then(|(old, new)| new.strip_prefix(&old[..]));
        let is_mapped = self.level.mapping.has_function(Mapped::Field, field.theirs);
        let Some(added) = added.filter(|_| is_list && !is_mapped) else {
            return Ok(None);
        };
        let added = added.iter().map(python::plain).collect::<Result<_, _>>()?;
        let write = self.level.write(field, Tree::List(added))?;
        self.level.update([(field, write.clone())])?;
        Ok(Some(write))
    }

    /// A list without `add_messages` may have had two messages with one id, which ours has merged.
    fn restore_repeated_ids(
        &self,
        field: Field<'_>,
        state: &mut dyn ErasedState,
    ) -> Result<Option<Vec<StoredWrite>>, Error> {
        let is_mapped = self.level.mapping.has_function(Mapped::Field, field.theirs);
        let (Some(ours), Some(value)) =
            (state.messages(field.index), self.after.value(field.theirs)?)
        else {
            return Ok(None);
        };
        if is_mapped
            || value
                .as_array()
                .is_none_or(|theirs| theirs.len() == ours.len())
        {
            return Ok(None);
        }
        let overwrite = self.level.set(field, python::plain(value)?)?;
        let batch = self.batch(field, &vec![(0, overwrite)])?;
        state.apply(&batch)?;
        Ok(Some(batch))
    }

    /// A `DeltaChannel` has only writes, and an `EphemeralValue` loses its value after a step.
    fn writes_without_value(
        &self,
        field: Field<'_>,
        had_value: bool,
        state: &dyn ErasedState,
    ) -> Result<Attributed, Error> {
        let is_written = self.recorded_for(field).next().is_some();
        if !field.spec.reducer.is_empty() {
            // Without a version, nothing that was recorded has been applied.
            if !is_written || !self.after.versions.contains_key(field.theirs) {
                return Ok(Vec::new());
            }
            let writes = self.recorded_writes(field)?;
            self.value_after(field, &writes, state)?;
            return Ok(writes);
        }
        let is_changed = self.before.is_some_and(|before| {
            before.versions.get(field.theirs) != self.after.versions.get(field.theirs)
        });
        if is_written && is_changed {
            return Err(refusal(
                "LangGraph has stored only its writes, as for a `DeltaChannel`; give the field the \
                 reducer that it has there",
            ));
        }
        if !had_value {
            return Ok(Vec::new());
        }
        let default = value_of(field, &*(self.level.blank_state)())?;
        Ok(vec![(0, FieldWrite::Set(default))])
    }

    fn recorded_for(&self, field: Field<'_>) -> impl Iterator<Item = &(usize, &Write)> {
        let recorded = self.recorded.iter();
        recorded.filter(move |(_, write)| write.channel == field.theirs)
    }

    fn recorded_writes(&self, field: Field<'_>) -> Result<Attributed, Error> {
        let mut writes = Attributed::new();
        for (writer, write) in self.recorded_for(field) {
            let write = self.level.write(field, python::plain(&write.value()?)?)?;
            match writes.iter_mut().find(|(known, _)| known == writer) {
                Some((_, earlier)) => combine(earlier, write),
                None => writes.push((*writer, write)),
            }
        }
        Ok(writes)
    }

    fn batch(&self, field: Field<'_>, writes: &Attributed) -> Result<Vec<StoredWrite>, Error> {
        let stored = |(writer, write): &(usize, FieldWrite)| {
            Ok(StoredWrite {
                node: self.writers[*writer].clone(),
                update: self.level.update([(field, write.clone())])?,
            })
        };
        writes.iter().map(stored).collect()
    }

    /// The value that `writes` would give the field.
    fn value_after(
        &self,
        field: Field<'_>,
        writes: &Attributed,
        state: &dyn ErasedState,
    ) -> Result<Tree, Error> {
        let mut state = state.copy();
        state.apply(&self.batch(field, writes)?)?;
        value_of(field, &*state)
    }
}

/// Makes two writes of one step into one. As in any step, an overwrite wins.
fn combine(earlier: &mut FieldWrite, later: FieldWrite) {
    match (earlier, later) {
        (FieldWrite::Reduce(earlier), FieldWrite::Reduce(later)) => earlier.extend(later),
        (FieldWrite::Set(_), FieldWrite::Reduce(_)) => {}
        (earlier, later) => *earlier = later,
    }
}

/// The update that a task's recorded writes make up.
pub(super) fn update_of<'w>(
    level: &Level<'_>,
    recorded: impl IntoIterator<Item = &'w Write>,
    unfit: &mut UnfitFields,
) -> Result<Blob, Error> {
    let mut writes = Vec::<(Field<'_>, FieldWrite)>::new();
    for row in recorded {
        if !is_field(&row.channel) || unfit.contains_key(&row.channel) {
            continue;
        }
        let read = || {
            let Some(field) = level.field(&row.channel)? else {
                return Ok(None);
            };
            let write = level.write(field, python::plain(&row.value()?)?)?;
            level.update([(field, write.clone())])?;
            Ok(Some((field, write)))
        };
        match read() {
            Ok(None) => {}
            Ok(Some((field, write))) => match writes
                .iter_mut()
                .find(|(known, _)| known.index == field.index)
            {
                Some((_, earlier)) => combine(earlier, write),
                None => writes.push((field, write)),
            },
            Err(error) => _ = unfit.insert(row.channel.clone(), error),
        }
    }
    level.update(writes)
}

/// The field's value in a form that is equal for equal values.
fn value_of(field: Field<'_>, state: &dyn ErasedState) -> Result<Tree, Error> {
    let encoded = state.encode_values(&|index| index == field.index)?;
    let mut value = match codec::decode("the state", &encoded)? {
        Tree::Map(mut entries) => entries.pop().map(|(_, value)| value).unwrap_or_default(),
        _ => Tree::Null,
    };
    value.sort_maps();
    // A `HashSet` has no order of its own.
    if let (Tree::List(items), "union") = (&mut value, field.spec.reducer) {
        items.sort_by_cached_key(|item| format!("{item:?}"));
    }
    Ok(value)
}
