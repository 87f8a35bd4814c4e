//! Writes states and updates as clients expect them.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    error::{Error, ErrorKind},
    message::{Message, MessageOp},
    state::{
        GraphState, by_index,
        encoding::serializable,
        schema::{ADD_MESSAGES, Schema},
    },
    util::codec::{self, Blob},
};

pub(in crate::app) const OVERWRITE: &str = "__overwrite__";
pub(super) const REMOVE_ALL: &str = "__remove_all__";

pub(super) fn values<S: GraphState>(state: &S) -> Result<Map<String, Value>, Error> {
    let messages_at = |field| by_index::any_value(state, field).downcast_ref::<Vec<Message>>();
    let others = serde_json::to_value(serializable(state, &|field| messages_at(field).is_none()));
    let mut values = into_object(others.map_err(|cause| {
        Error::new(ErrorKind::Encode, "JSON cannot hold the state").caused_by(cause)
    })?);
    for (index, field) in S::SCHEMA.fields.iter().enumerate() {
        if let Some(messages) = messages_at(index).filter(|_| S::SCHEMA.is_stored(index)) {
            let messages = messages.iter().map(Message::to_langchain);
            values.insert(field.stored_name.into(), messages.collect());
        }
    }
    Ok(values)
}

/// The values of a subgraph, whose type is not known here. A graph that a node calls has no known
/// `schema` either.
pub(super) fn stored_values(
    schema: Option<&Schema>,
    stored: &Blob,
) -> Result<Map<String, Value>, Error> {
    let mut values = into_object(codec::to_json("a state", stored)?);
    for (name, value) in &mut values {
        if reducer_of(schema, name) == ADD_MESSAGES {
            *value = messages(value.take());
        }
    }
    Ok(values)
}

pub(super) fn update(schema: Option<&Schema>, stored: &Blob) -> Result<Map<String, Value>, Error> {
    let mut writes = into_object(codec::to_json("an update", stored)?);
    for (name, write) in &mut writes {
        let reducer = reducer_of(schema, name);
        if !reducer.is_empty() {
            *write = reduced_write(reducer, write.take());
        }
    }
    Ok(writes)
}

fn into_object(json: Value) -> Map<String, Value> {
    match json {
        Value::Object(entries) => entries,
        _ => Map::new(),
    }
}

fn reducer_of(schema: Option<&Schema>, name: &str) -> &'static str {
    match schema {
        Some(schema) => schema
            .find_stored(name)
            .map_or("", |field| schema.fields[field].reducer),
        None if name == "messages" => ADD_MESSAGES,
        None => "",
    }
}

fn reduced_write(reducer: &str, write: Value) -> Value {
    let mut parts = match write {
        Value::Array(ops) => return one_op(reducer, ops),
        Value::Object(parts) => parts,
        other => return other,
    };
    let mut overwrite = parts.remove("overwrite").unwrap_or_default();
    if reducer == ADD_MESSAGES {
        overwrite = messages(overwrite);
    }
    let mut write = json!({ OVERWRITE: overwrite });
    if let Some(Value::Array(ops)) = parts.remove("then") {
        write["then"] = one_op(reducer, ops);
    }
    write
}

/// One value that does what `ops` do. Where the reducer's name does not tell, it is their list.
fn one_op(reducer: &str, mut ops: Vec<Value>) -> Value {
    if reducer == ADD_MESSAGES {
        return ops.into_iter().map(message_op).collect();
    }
    if ops.len() == 1 {
        return ops.remove(0);
    }
    let all = ops.iter();
    let joined = match reducer {
        "append" | "union" if ops.iter().all(Value::is_array) => {
            Some(all.filter_map(Value::as_array).flatten().cloned().collect())
        }
        "append" => all
            .map(Value::as_str)
            .collect::<Option<String>>()
            .map(Value::from),
        "merge" => {
            let entries = all.filter_map(Value::as_object).flat_map(Map::clone);
            Some(Value::Object(entries.collect()))
        }
        "add" => sum(&ops),
        _ => None,
    };
    joined.unwrap_or(Value::Array(ops))
}

fn sum(numbers: &[Value]) -> Option<Value> {
    let add = |sum: i64, number: &Value| sum.checked_add(number.as_i64()?);
    match numbers.iter().try_fold(0, add) {
        Some(whole) => Some(whole.into()),
        None => numbers
            .iter()
            .map(Value::as_f64)
            .sum::<Option<f64>>()
            .map(Value::from),
    }
}

fn messages(stored: Value) -> Value {
    match Vec::<Message>::deserialize(&stored) {
        Ok(messages) => messages.iter().map(Message::to_langchain).collect(),
        Err(_) => stored,
    }
}

fn message_op(stored: Value) -> Value {
    let removal = |id: &str| json!({ "type": "remove", "id": id, "content": "" });
    match MessageOp::deserialize(&stored) {
        Ok(MessageOp::Put(message)) => message.to_langchain(),
        Ok(MessageOp::Remove(id)) => removal(&id),
        Ok(MessageOp::RemoveAll) => removal(REMOVE_ALL),
        Err(_) => stored,
    }
}
