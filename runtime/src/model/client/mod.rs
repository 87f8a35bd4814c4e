//! What the HTTP clients share. A client adds only its wire format: how to write a request and read
//! a reply.

pub(super) mod draft;
pub(super) mod endpoint;
pub(super) mod exchange;
pub(super) mod failure;
pub(super) mod family;
pub(super) mod names;
pub(super) mod outgoing;
mod response;
mod retry;
pub(super) mod schema;
pub(super) mod settings;

use serde_json::Value;

/// The text in a field that servers also leave out, set to null or leave empty.
pub(super) fn non_empty(field: &Value) -> Option<&str> {
    field.as_str().filter(|text| !text.is_empty())
}

/// The elements of a field that should be a list. Any other value has none.
pub(super) fn elements(field: &Value) -> impl Iterator<Item = &Value> {
    field.as_array().into_iter().flatten()
}
