//! Reads what clients send: plain values, and the names of nodes.

use std::iter;

use serde::de::{DeserializeOwned, value::MapDeserializer};
use serde_json::{Map, Value, json};

use super::{
    call::Target,
    output::{OVERWRITE, REMOVE_ALL},
};
use crate::{
    engine::graph::{node_types::GraphTypes, wiring::Wiring},
    error::{Error, ErrorKind},
    message::{Message, MessageOp},
    state::schema::{ADD_MESSAGES, FieldSpec},
    storage::record::{Name, StoredTask},
    util::codec,
};

pub(super) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

pub(super) fn invalid_field(field: &'static FieldSpec, problem: impl std::fmt::Display) -> Error {
    let name = field.stored_name;
    invalid(format!("the field `{name}` does not fit: {problem}")).about_field(name)
}

pub(super) fn context<T: DeserializeOwned>(json: &Value) -> Result<T, Error> {
    // `()` asks nothing of a context, as a struct without fields does.
    if size_of::<T>() == 0
        && let Ok(unit) = T::deserialize(&Value::Null)
    {
        return Ok(unit);
    }
    T::deserialize(json).map_err(|cause| {
        // serde does not name the field, but stops reading at it.
        let mut last = None;
        let mut entries = json.as_object().into_iter().flatten();
        let watched = iter::from_fn(|| {
            let entry = entries.next().map(|(key, value)| (key.as_str(), value));
            last = entry.map(|(key, _)| key);
            entry
        });
        _ = T::deserialize(MapDeserializer::new(watched));
        match last {
            Some(key) => invalid(format!("the context's field `{key}` does not fit: {cause}")),
            None => invalid(format!("the context does not fit: {cause}")),
        }
    })
}

/// Each field that `update` writes, with that write in its stored form. `is_input` holds it to the
/// graph's `#[inputs]`.
pub(super) fn stored_writes(
    wiring: &'static Wiring,
    update: Value,
    is_input: bool,
) -> Result<Vec<(&'static FieldSpec, Value)>, Error> {
    let schema = wiring.schema;
    let entries = match update {
        Value::Object(entries) => entries,
        Value::Null => Map::new(),
        _ => {
            let names: Vec<_> = schema
                .fields
                .iter()
                .map(|field| field.stored_name)
                .collect();
            return Err(invalid(format!(
                "expected an object with some of the fields {names:?}"
            )));
        }
    };
    let takes_any = !is_input || wiring.inputs.is_empty();
    let mut writes = Vec::new();
    for (name, value) in entries {
        let Some(index) = schema.find_stored(&name) else {
            continue;
        };
        let field = &schema.fields[index];
        let is_taken = takes_any || wiring.inputs.iter().any(|port| port.index == index);
        let is_nothing = value.is_null() && !field.reducer.is_empty();
        if is_taken && schema.is_stored(index) && !is_nothing {
            let write = stored_write(field, value).map_err(|cause| invalid_field(field, cause))?;
            writes.push((field, write));
        }
    }
    Ok(writes)
}

fn stored_write(field: &FieldSpec, mut value: Value) -> Result<Value, String> {
    if field.reducer.is_empty() {
        return Ok(value);
    }
    let overwrite = value.as_object_mut().filter(|entries| entries.len() == 1);
    let overwrite = overwrite.and_then(|entries| entries.remove(OVERWRITE));
    Ok(match (overwrite, field.reducer) {
        (Some(messages), ADD_MESSAGES) => {
            let ops = message_ops(messages)?;
            json!({ "overwrite": Vec::from_iter(ops.iter().filter_map(MessageOp::message)) })
        }
        (Some(value), _) => json!({ "overwrite": value }),
        (None, ADD_MESSAGES) => json!(message_ops(value)?),
        (None, _) => Value::Array(vec![value]),
    })
}

pub(in crate::app) fn message_ops(messages: Value) -> Result<Vec<MessageOp>, String> {
    let messages = match messages {
        Value::Array(messages) => messages,
        message => vec![message],
    };
    let read = |(place, message)| {
        message_op(message).map_err(|problem| format!("message {place}: {problem}"))
    };
    messages.into_iter().enumerate().map(read).collect()
}

fn message_op(mut json: Value) -> Result<MessageOp, String> {
    match &json {
        Value::String(text) => return Ok(Message::user(text).into()),
        Value::Array(pair) => match &pair[..] {
            [role @ Value::String(_), content] => {
                json = json!({ "role": role, "content": content })
            }
            _ => return Err("a list must be a role and a content".into()),
        },
        _ => {}
    }
    if json["type"] == "remove" || json["role"] == "remove" {
        return match json["id"].as_str() {
            Some(REMOVE_ALL) => Ok(MessageOp::RemoveAll),
            Some(id) => Ok(MessageOp::remove(id)),
            None => Err("a removal needs an `id`".into()),
        };
    }
    let message = Message::from_json(&json).map_err(|cause| cause.to_string())?;
    Ok(message.into())
}

/// The node that the graph declares under `name`.
pub(super) fn node(wiring: &Wiring, name: &str) -> Result<usize, Error> {
    let declared = wiring.topology.declared();
    let found = wiring.topology.find(name);
    found.filter(|&node| node < declared.len()).ok_or_else(|| {
        let names: Vec<_> = declared.iter().map(|node| node.name).collect();
        invalid(format!("there is no node {name:?}; choose from {names:?}"))
    })
}

pub(super) fn breakpoints(
    root: &'static Wiring,
    names: &[String],
) -> Result<Vec<Vec<Name>>, Error> {
    let mut paths = Vec::new();
    for name in names {
        if name == "*" {
            let all = root.topology.declared().iter();
            paths.extend(all.map(|node| vec![node.name.into()]));
            continue;
        }
        let mut path = Vec::new();
        let mut graph = Some(root);
        for part in name.split(':') {
            let wiring =
                graph.ok_or_else(|| invalid(format!("{name:?} leads into no subgraph")))?;
            let found = node(wiring, part)?;
            path.push(wiring.topology.name_of(found).into());
            graph = wiring.subgraph(found);
        }
        paths.push(path);
    }
    Ok(paths)
}

/// The tasks for the nodes among `targets`.
pub(super) fn tasks(
    wiring: &Wiring,
    types: &dyn GraphTypes,
    targets: &[Target],
) -> Result<Vec<StoredTask>, Error> {
    let mut tasks = Vec::new();
    for target in targets {
        let Target::Node(name, payload) = target else {
            continue;
        };
        let found = node(wiring, name)?;
        let spec = &wiring.topology.nodes[found];
        if spec.worker != payload.is_some() {
            let needs = if spec.worker { "needs a" } else { "takes no" };
            return Err(invalid(format!("the node {name:?} {needs} payload")));
        }
        let encode = |payload| codec::encode::<Value>("a payload", payload);
        // The payload of a subgraph is an update of its state, which a later version converts.
        let subgraph = wiring.subgraph(found).filter(|_| spec.worker);
        let mut task = StoredTask {
            node: spec.name.into(),
            payload: payload.as_ref().map(encode).transpose()?,
            version: subgraph.map_or(0, |subgraph| subgraph.schema.version),
        };
        if let Some(fit) = types.types_of(found).payload.filter(|_| spec.worker) {
            let unfit = |_| invalid(format!("the payload does not fit the node {name:?}"));
            fit(&mut task).map_err(unfit)?;
        }
        tasks.push(task);
    }
    Ok(tasks)
}
