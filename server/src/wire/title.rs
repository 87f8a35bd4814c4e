//! The line by which people know a thread: the start of its first input.

use serde_json::Value;
use stategraph::{json::Outline, message::Message};

const MAX_TITLE_CHARS: usize = 120;

/// The first message of `input`, or else its fields. `None` if that says nothing.
pub(crate) fn of_input(graph: Outline, input: &Value) -> Option<String> {
    let said = graph
        .messages_field()
        .and_then(|field| first_said(&input[field]));
    let text = said.unwrap_or_else(|| fields(graph, input));
    let words = text.split_whitespace().flat_map(|word| [" ", word]);
    let line = words.flat_map(str::chars).skip(1).take(MAX_TITLE_CHARS);
    Some(String::from_iter(line)).filter(|title| !title.is_empty())
}

/// Instructions that come before the first message are the same in every thread.
fn first_said(messages: &Value) -> Option<String> {
    let messages = match messages {
        Value::Array(messages) => &messages[..],
        message => std::slice::from_ref(message),
    };
    messages.iter().find_map(|message| {
        let message = read_message(message)?;
        let is_said = message.role() == stategraph::message::Role::User;
        is_said.then(|| message.text().into_owned())
    })
}

fn read_message(json: &Value) -> Option<Message> {
    match json {
        Value::String(text) => Some(Message::user(text)),
        Value::Array(pair) => {
            let object = serde_json::json!({ "role": pair.first()?, "content": pair.get(1)? });
            Message::from_json(&object).ok()
        }
        object => Message::from_json(object).ok(),
    }
}

fn fields(graph: Outline, input: &Value) -> String {
    let describe = |(field, _)| match &input[field] {
        Value::Null => None,
        Value::String(text) => Some(format!("{field}: {text}")),
        value => Some(format!("{field}: {value}")),
    };
    Vec::from_iter(graph.inputs().into_iter().filter_map(describe)).join(", ")
}
