//! Runs the user's reducers, for the fields that the page's script cannot work out.

use serde_json::Value;

use super::values::FieldReplay;
use crate::{
    engine::thread::rebuild::rebuild,
    state::{GraphState, encoding::encode_values, ops::Tracked},
    storage::record::Checkpoints,
    util::codec::to_json,
};

/// Rebuilds states with the reducers of `S`.
pub(super) struct TypedReplay<S> {
    /// The state that was rebuilt last, with its checkpoint, from which the next rebuild can go on.
    known: Option<(u64, Tracked<S>)>,
    /// A snapshot that these types failed on, so that the steps after it do not each try again.
    unreadable: Option<u64>,
}

impl<S> TypedReplay<S> {
    pub(super) fn new() -> Self {
        Self {
            known: None,
            unreadable: None,
        }
    }
}

impl<S: GraphState> FieldReplay for TypedReplay<S> {
    fn field(&mut self, checkpoints: &Checkpoints, id: u64, name: &str) -> Option<Value> {
        let checkpoint = checkpoints.get(&id)?;
        let field = S::SCHEMA.find_stored(name)?;
        // The page shows the state as it was stored, and loading would convert an earlier version.
        if checkpoint.version != S::SCHEMA.version || self.unreadable == Some(checkpoint.base) {
            return None;
        }
        let Ok(state) = rebuild::<S>(checkpoints, id, self.known.take()) else {
            self.unreadable = Some(checkpoint.base);
            return None;
        };
        let encoded = encode_values(&*state.value, &|index| index == field);
        self.known = Some((id, state));
        let mut values = to_json("the state", &encoded.ok()?).ok()?;
        let stored_name = S::SCHEMA.fields[field].stored_name;
        values.get_mut(stored_name).map(Value::take)
    }
}
