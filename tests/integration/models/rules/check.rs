//! What the rules are written with.

use serde_json::{Value, json};

/// The error is the message of the refusal.
pub type Verdict = Result<(), String>;

macro_rules! require {
    ($holds:expr, $($rule:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($rule)*));
        }
    };
}
pub(super) use require;

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Content as a list. A string stands for one text part.
pub fn parts(content: &Value) -> Vec<Value> {
    match content {
        Value::String(text) => vec![json!({ "type": "text", "text": text })],
        other => list(other).to_vec(),
    }
}

/// Refuses any field but those in `fields`, which spaces separate.
pub fn only(object: &Value, fields: &str) -> Verdict {
    let mut present = object.as_object().ok_or("expected an object")?.keys();
    let unknown = present.find(|key| !fields.split(' ').any(|field| field == *key));
    unknown.map_or(Ok(()), |key| Err(format!("Unknown parameter: '{key}'.")))
}

pub fn name(name: &Value) -> Verdict {
    let allowed = text(name)
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    require!(
        allowed && (1..=64).contains(&text(name).len()),
        "{name} does not match the pattern '^[a-zA-Z0-9_-]{{1,64}}$'."
    );
    Ok(())
}

/// Whether a sampling setting is absent or 1, which is all that a reasoning model takes.
pub fn is_default(setting: &Value) -> bool {
    setting.is_null() || setting.as_f64() == Some(1.0)
}
