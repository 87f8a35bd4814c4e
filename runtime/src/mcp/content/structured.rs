//! Keeps a result's structured content from saying twice what its other content says.

use serde_json::Value;

/// Whether `texts` already hold all of `value`.
pub(super) fn is_repeated(value: &Value, texts: &[&str]) -> bool {
    if texts.iter().any(|text| says(text, value)) {
        return true;
    }
    // SDKs wrap a result that is no object, as in `{"result": 3}`, and write only the inside as
    // text. Of a list, Python's writes one text for each item.
    let inside = match value {
        Value::Object(fields) if fields.len() == 1 => fields.values().next().unwrap_or(value),
        _ => value,
    };
    if texts.iter().any(|text| says(text, inside)) {
        return true;
    }
    let Value::Array(items) = inside else {
        return false;
    };
    // The texts are joined by line breaks, so an item with one of its own would read as several.
    let is_one_item = |item: &Value| item.as_str().is_none_or(|text| !text.contains('\n'));
    !texts.is_empty()
        && texts.len() == items.len()
        && texts
            .iter()
            .zip(items)
            .all(|(text, item)| says(text, item) && is_one_item(item))
}

/// Whether `text` is `value`, or its JSON. An object may have words or a code fence around it.
fn says(text: &str, value: &Value) -> bool {
    if value.as_str() == Some(text) {
        return true;
    }
    let json = match (text.find('{'), text.rfind('}')) {
        (Some(start), Some(end)) if value.is_object() && start < end => &text[start..=end],
        _ => text,
    };
    serde_json::from_str(json).is_ok_and(|parsed| is_same(&parsed, value))
}

/// Like `==`, except that `3` and `3.0` are the same.
fn is_same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) if left.is_f64() || right.is_f64() => {
            left.as_f64() == right.as_f64()
        }
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(left), Value::Object(right)) => {
            let is_in_right = |(key, a)| right.get(key).is_some_and(|b| is_same(a, b));
            left.len() == right.len() && left.iter().all(is_in_right)
        }
        _ => left == right,
    }
}

/// Replaces each copy of an attachment's Base64, which as text would fill the model's window.
pub(super) fn remove_attached(value: &mut Value, attached: &[&str]) {
    match value {
        Value::String(text) if !text.is_empty() && attached.contains(&text.as_str()) => {
            *text = "[attached]".into();
        }
        Value::Array(items) => {
            for item in items {
                remove_attached(item, attached);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                remove_attached(field, attached);
            }
        }
        _ => {}
    }
}
