//! A call's metadata, which checkpoints hold as the text of a JSON object.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Deserializer, Map, Value};

use crate::{
    error::{Error, ErrorKind},
    limits::MAX_VALUE_DEPTH,
};

/// The key under which the call's header stands among the user's metadata.
pub(super) const HEADER_KEY: &str = "stategraph.call";

/// What the user attached to a call, given all that is stored.
pub(crate) fn of_user(stored: Option<&str>) -> Map<String, Value> {
    let mut metadata = stored.map(decode).unwrap_or_default();
    metadata.retain(|key, _| key != HEADER_KEY);
    metadata
}

pub(crate) fn encode(metadata: &Map<String, Value>) -> Option<String> {
    if metadata.is_empty() {
        return None;
    }
    // A map of JSON values always serializes.
    serde_json::to_string(metadata).ok()
}

/// Refuses metadata that [`of_user`] would not give back whole.
pub(crate) fn check(metadata: &Map<String, Value>) -> Result<(), Error> {
    for (key, value) in metadata {
        if key == HEADER_KEY {
            let message = format!("the metadata key {key:?} is stategraph's own; choose another");
            return Err(Error::new(ErrorKind::Encode, message));
        }
        if is_deeper(value, MAX_VALUE_DEPTH) {
            let message = format!(
                "cannot store the metadata {key:?}, because it nests more than {MAX_VALUE_DEPTH} \
                 levels deep; flatten it, or pass it as a string"
            );
            return Err(Error::new(ErrorKind::Encode, message));
        }
    }
    Ok(())
}

fn is_deeper(value: &Value, levels: usize) -> bool {
    let is_too_deep = |inner| is_deeper(inner, levels - 1);
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(is_too_deep),
        Value::Object(entries) => levels == 0 || entries.values().any(is_too_deep),
        _ => false,
    }
}

/// Stored metadata may nest to any depth, since the first release did not check it. What lies below
/// the limit reads as `null`, and the rest is kept.
fn decode(json: &str) -> Map<String, Value> {
    // The object itself is one more level.
    let json = cut_below(json, MAX_VALUE_DEPTH + 1);
    let mut deserializer = Deserializer::from_str(&json);
    // serde_json's own limit is 128 levels.
    deserializer.disable_recursion_limit();
    Map::deserialize(&mut deserializer).unwrap_or_default()
}

/// Puts `null` in place of each list and object that lies inside `levels` others.
fn cut_below(json: &str, levels: usize) -> Cow<'_, str> {
    let brackets = json.bytes().filter(|byte| matches!(byte, b'[' | b'{'));
    if brackets.count() <= levels {
        return json.into();
    }
    let mut kept = String::with_capacity(json.len());
    // Where the text begins that has been neither kept nor cut.
    let mut start = 0;
    let mut depth = 0_usize;
    let mut is_in_string = false;
    let mut is_escaped = false;
    for (place, byte) in json.bytes().enumerate() {
        let depth_before = depth;
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_in_string = !is_in_string,
            b'[' | b'{' if !is_in_string => depth += 1,
            b']' | b'}' if !is_in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        match (depth_before > levels, depth > levels) {
            (false, true) => {
                kept.push_str(&json[start..place]);
                kept.push_str("null");
                start = json.len();
            }
            (true, false) => start = place + 1,
            _ => {}
        }
    }
    kept.push_str(&json[start..]);
    kept.into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn brackets_in_strings_are_no_levels() {
        let json = r#"["[\"[\\",[["]"],{"a":[]}],[1]]"#;
        assert_eq!(cut_below(json, 2), r#"["[\"[\\",[null,null],[1]]"#);
    }

    #[test]
    fn a_bottomless_value_spares_the_others() {
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        let read = decode(&format!(r#"{{"body":{deep},"user":"ada"}}"#));
        let cut = (0..MAX_VALUE_DEPTH).fold(Value::Null, |inner, _| Value::Array(vec![inner]));
        assert_eq!(read["user"], json!("ada"));
        assert_eq!(read["body"], cut);
    }
}
