//! What a step tells the page about the state, beside its writes.

use serde::Serialize;
use serde_json::{Map, Value};

use super::diff::Patch;
use crate::{state::schema::ADD_MESSAGES, storage::record::StoredField};

#[derive(Default, Serialize)]
pub(super) struct StateChanges {
    /// If present, the state starts anew at this step, with these fields.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) fields: Option<Vec<(String, FoldRule)>>,
    /// The whole state after the step. If it is present, the page does not fold the step's writes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) values: Option<Map<String, Value>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) patches: Vec<(String, Patch)>,
}

/// How the page works out a field's value. `RULES` in `page/state.js` has an entry for each.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum FoldRule {
    Last,
    Append,
    Merge,
    Union,
    AddMessages,
    /// The page cannot run the field's reducer, and applies patches instead.
    Patched,
}

impl FoldRule {
    pub(super) fn of(field: &StoredField) -> Self {
        match &*field.reducer {
            _ if !field.replayed => Self::Patched,
            "" => Self::Last,
            "append" => Self::Append,
            "merge" => Self::Merge,
            "union" => Self::Union,
            ADD_MESSAGES => Self::AddMessages,
            _ => Self::Patched,
        }
    }

    pub(super) fn of_all(fields: &[StoredField]) -> Vec<(String, Self)> {
        let rule = |field: &StoredField| (field.name.to_string(), Self::of(field));
        fields.iter().map(rule).collect()
    }
}
