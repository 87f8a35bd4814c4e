//! Converts pending writes with nothing but the conversion of the state.
//!
//! The converted writes must lead from the converted state before them to the converted state after
//! them. For each field there are three candidates, and the first that does so is taken. If none
//! does, nothing is guessed.

use std::sync::Arc;

use serde_json::Value;

use crate::{
    engine::{
        batch,
        batch::{decode_update, encode_update},
    },
    error::{Error, ErrorKind},
    state::{
        GraphState,
        encoding::{decode_values, encode_values},
        ops,
        ops::Tracked,
        undo::UndoLog,
        version::Conversion,
    },
    util::{codec, codec::Blob, panic::catch},
};

/// Updates, step by step.
type Steps<S> = Vec<Vec<<S as GraphState>::Update>>;

/// Converts `stored`, which was written after `before`, in place. Returns false if a reducer
/// refuses it as it is.
pub(super) fn convert_writes<Old: GraphState, New: GraphState>(
    conversion: &Conversion<Old, New>,
    before: &Old,
    stored: Vec<Vec<&mut Blob>>,
) -> Result<bool, Error> {
    if stored.iter().all(Vec::is_empty) {
        return Ok(true);
    }
    let old = map(&stored, |update| {
        let mut update = decode_update::<Old>(update)?;
        ops::prepare::<Old>(&mut update);
        Ok(update)
    })?;
    let new = match conversion.writes {
        Some(convert) => map(&old, |update| {
            catch("the conversion of a write", || convert(update.clone()))
        })?,
        None => {
            let mut after = Tracked::new(Arc::new(before.clone()));
            if !apply(&mut after, old.clone()) {
                return Ok(false);
            }
            let after = conversion.state(Arc::unwrap_or_clone(after.value))?;
            infer(conversion, &old, conversion.state(before.clone())?, &after)?
        }
    };
    for (stored, mut update) in stored.into_iter().flatten().zip(new.into_iter().flatten()) {
        ops::prepare::<New>(&mut update);
        *stored = encode_update::<New>(&update)?;
    }
    Ok(true)
}

/// Finds the writes that lead from `before` to `after`, in the shape of `old`.
fn infer<Old: GraphState, New: GraphState>(
    conversion: &Conversion<Old, New>,
    old: &Steps<Old>,
    before: New,
    after: &New,
) -> Result<Steps<New>, Error> {
    let nothing = map(old, |_| Ok(New::update()))?;
    let unchanged = || map(old, carry_over::<Old, New>);
    let on_their_own = || {
        map(old, |update| {
            Ok(convert_alone(conversion, update).unwrap_or_default())
        })
    };
    let in_the_last = || {
        let mut values = after.clone().into_update();
        // Overwriting a reduced field would drop what the step's other tasks write to it.
        ops::discard::<New>(&mut values, &|field| {
            !New::SCHEMA.fields[field].reducer.is_empty()
        });
        let mut steps = nothing.clone();
        if let Some(last) = steps.iter_mut().flatten().last() {
            *last = values;
        }
        Ok(steps)
    };
    let candidates: [&dyn Fn() -> Result<Steps<New>, Error>; 3] =
        [&unchanged, &on_their_own, &in_the_last];

    let before = Arc::new(before);
    let mut chosen = nothing.clone();
    // The fields for which no candidate has worked yet.
    let mut open: Vec<usize> = (0..New::SCHEMA.fields.len()).collect();
    for candidate in candidates {
        let candidate = candidate()?;
        let mut trial = Tracked::new(before.clone());
        for field in std::mem::take(&mut open) {
            let writes = only::<New>(&candidate, field);
            let applies = writes
                .clone()
                .is_none_or(|writes| apply(&mut trial, writes));
            if !(applies && is_same(&*trial.value, after, field)?) {
                open.push(field);
                continue;
            }
            let writes = writes.into_iter().flatten().flatten();
            for (update, write) in chosen.iter_mut().flatten().zip(writes) {
                ops::append::<New>(update, write);
            }
        }
        if open.is_empty() {
            return Ok(chosen);
        }
    }
    let old = Old::SCHEMA.name;
    let new = New::SCHEMA.name;
    let field = New::SCHEMA.fields[open[0]].name;
    let message = format!(
        "it is in the middle of a step, with writes to `{old}` whose effect on `{field}` of \
         `{new}` does not follow from the conversion; write a `fn({old}Update) -> {new}Update`, \
         and name it in `#[state(writes = ..)]`"
    );
    Err(Error::new(ErrorKind::GraphChanged, message))
}

fn map<A, B>(
    steps: &[Vec<A>],
    convert: impl Fn(&A) -> Result<B, Error>,
) -> Result<Vec<Vec<B>>, Error> {
    steps
        .iter()
        .map(|step| step.iter().map(&convert).collect())
        .collect()
}

/// Says whether the reducers took all the `steps`.
fn apply<S: GraphState>(state: &mut Tracked<S>, steps: Steps<S>) -> bool {
    steps.into_iter().all(|step| {
        let batch = step.into_iter().map(|update| ("".into(), update)).collect();
        batch::apply(state, batch, &mut UndoLog::new(false), None).is_ok()
    })
}

fn written<S: GraphState>(update: &S::Update) -> Vec<usize> {
    let mut fields = Vec::new();
    ops::written::<S>(update, &mut |field, _| fields.push(field));
    fields
}

fn part_of<S: GraphState>(update: &S::Update, field: usize) -> S::Update {
    let mut part = update.clone();
    ops::discard::<S>(&mut part, &|other| other != field);
    part
}

/// The writes to one field, if there are any.
fn only<S: GraphState>(steps: &Steps<S>, field: usize) -> Option<Steps<S>> {
    let is_written = steps
        .iter()
        .flatten()
        .any(|update| written::<S>(update).contains(&field));
    let step = |step: &Vec<S::Update>| {
        step.iter()
            .map(|update| part_of::<S>(update, field))
            .collect()
    };
    is_written.then(|| steps.iter().map(step).collect())
}

/// The writes that `New` can read as they are, to fields that have kept their name and reducer.
pub(super) fn carry_over<Old: GraphState, New: GraphState>(
    update: &Old::Update,
) -> Result<New::Update, Error> {
    let mut carried = New::update();
    for field in written::<Old>(update) {
        let old = &Old::SCHEMA.fields[field];
        if let Some(new) = New::SCHEMA.find_stored(old.stored_name)
            && New::SCHEMA.fields[new].reducer == old.reducer
        {
            let encoded = encode_update::<Old>(&part_of::<Old>(update, field))?;
            if let Ok(write) = decode_update::<New>(&encoded) {
                ops::append::<New>(&mut carried, write);
            }
        }
    }
    Ok(carried)
}

/// What the update makes of the default state, converted, as one write to each field that it has
/// changed.
fn convert_alone<Old: GraphState, New: GraphState>(
    conversion: &Conversion<Old, New>,
    update: &Old::Update,
) -> Result<New::Update, Error> {
    let mut alone = Old::default();
    let untouched = conversion.state(alone.clone())?;
    // The writes apply field by field. One that needs the real state, such as a removal, may fail,
    // and that says nothing about the others.
    for field in written::<Old>(update) {
        _ = alone.apply(part_of::<Old>(update, field));
    }
    let alone = conversion.state(alone)?;
    let mut writes = ops::adding(&alone);
    ops::discard::<New>(&mut writes, &|field| {
        is_same(&alone, &untouched, field).unwrap_or(false)
    });
    Ok(writes)
}

/// Fields need not be `PartialEq`, so this compares what would be stored.
fn is_same<S: GraphState>(a: &S, b: &S, field: usize) -> Result<bool, Error> {
    /// A set of two items keeps its order by chance once in 2^40 times.
    const READINGS: usize = 40;

    let encode = |state: &S| encode_values(state, &|other| other == field);
    let a = encode(a)?;
    let b = encode(b)?;
    if a == b {
        return Ok(true);
    }
    if unordered(codec::to_json("the state", &a)?) != unordered(codec::to_json("the state", &b)?) {
        return Ok(false);
    }
    // They differ in order alone. That means nothing if reading one back changes its order too, as
    // in a `HashSet`.
    let mut reread = S::default();
    for _ in 0..READINGS {
        decode_values(&mut reread, &a)?;
        if encode(&reread)? != a {
            return Ok(true);
        }
    }
    Ok(false)
}

fn unordered(value: Value) -> Value {
    match value {
        Value::Array(items) => {
            let mut items: Vec<_> = items.into_iter().map(unordered).collect();
            items.sort_by_cached_key(Value::to_string);
            items.into()
        }
        Value::Object(entries) => {
            let mut entries: Vec<_> = entries
                .into_iter()
                .map(|(key, value)| (key, unordered(value)))
                .collect();
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            entries.into_iter().collect()
        }
        scalar => scalar,
    }
}
