//! Fields of the user's own in the body of a request.

use std::fmt;

use serde_json::{Map, Value};

/// The lists that the user's entries are added to. Any other list is replaced.
const EXTENDED_LISTS: [&str; 2] = ["tools", "include"];

/// Some fields carry tokens, so `Debug` shows only their names.
#[derive(Clone, Default, PartialEq)]
pub(super) struct ExtraBody(pub Map<String, Value>);

impl ExtraBody {
    pub fn insert(&mut self, field: String, value: Value) {
        match (self.0.get_mut(&field), value) {
            (Some(Value::Array(list)), Value::Array(more)) if EXTENDED_LISTS.contains(&&*field) => {
                list.extend(more);
            }
            (_, value) => drop(self.0.insert(field, value)),
        }
    }

    #[cfg(any(feature = "anthropic", feature = "openai"))]
    pub fn has_tools(&self) -> bool {
        self.0.get("tools").is_some_and(Value::is_array)
    }

    #[cfg(any(feature = "anthropic", feature = "openai"))]
    pub fn write_over(&self, body: &mut Value) {
        overlay(body, &self.0);
    }
}

/// Writes `extra` over `body`: objects merge, null removes, and most else replaces.
#[cfg(any(feature = "anthropic", feature = "openai"))]
fn overlay(body: &mut Value, extra: &Map<String, Value>) {
    let Value::Object(body) = body else { return };
    for (key, value) in extra {
        match (body.get_mut(key), value) {
            (_, Value::Null) => drop(body.remove(key)),
            (Some(inner @ Value::Object(_)), Value::Object(extra)) => overlay(inner, extra),
            (Some(Value::Array(list)), Value::Array(more)) if EXTENDED_LISTS.contains(&&**key) => {
                list.extend_from_slice(more);
            }
            _ => drop(body.insert(key.clone(), value.clone())),
        }
    }
}

impl fmt::Debug for ExtraBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
