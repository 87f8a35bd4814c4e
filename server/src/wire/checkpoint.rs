//! Checkpoints' ids. Clients expect UUIDs, and order the branches of a history by their text.

use serde_json::{Value, json};
use stategraph::CheckpointId;
use uuid::Uuid;

use crate::base::refusal::{ApiResult, Refusal};

/// The first half of every id, and the variant bits of the second.
const HIGH: u64 = 0x8000;
const VARIANT: u64 = 1 << 63;

pub(crate) fn id(checkpoint: CheckpointId) -> Uuid {
    Uuid::from_u64_pair(HIGH, VARIANT | u64::from(checkpoint))
}

pub(crate) fn json(thread: Uuid, namespace: &str, checkpoint: CheckpointId) -> Value {
    json!({ "thread_id": thread, "checkpoint_ns": namespace, "checkpoint_id": id(checkpoint) })
}

/// Reads an id, a checkpoint, or a config that has one. `None` stands for the newest.
pub(crate) fn read(named: &Value) -> ApiResult<Option<CheckpointId>> {
    if namespace_in(named).is_some() {
        return Err(Refusal::invalid(
            "checkpoint_ns: a subgraph's state can only be read; name a checkpoint of the root \
             graph",
        ));
    }
    match named {
        Value::Null => Ok(None),
        Value::String(text) => parse(text).map(Some),
        Value::Object(_) if named["configurable"].is_object() => read(&named["configurable"]),
        Value::Object(_) if !named["checkpoint_id"].is_object() => read(&named["checkpoint_id"]),
        _ => Err(Refusal::invalid(
            "checkpoint: expected an id, or an object with `checkpoint_id`",
        )),
    }
}

/// The subgraph that a checkpoint is of.
pub(crate) fn namespace_in(checkpoint: &Value) -> Option<&str> {
    checkpoint["checkpoint_ns"]
        .as_str()
        .filter(|name| !name.is_empty())
}

/// The first checkpoint that is named in one of `places`.
pub(crate) fn first_of(places: &[&Value]) -> ApiResult<Option<CheckpointId>> {
    let mut named = places.iter().filter_map(|place| read(place).transpose());
    named.next().transpose()
}

pub(crate) fn parse(text: &str) -> ApiResult<CheckpointId> {
    let id =
        Uuid::parse_str(text).map_err(|_| Refusal::invalid("checkpoint_id: expected a UUID"))?;
    match id.as_u64_pair() {
        (HIGH, low) if low > VARIANT => Ok((low - VARIANT).into()),
        _ => Err(Refusal::not_found("checkpoint", id)),
    }
}
