//! The settings of a run, from a request and from its assistant.

use std::time::Duration;

use serde_json::Value;

use super::Object;
use crate::base::{
    refusal::{ApiResult, Refusal},
    settings::MAX_RECURSION_LIMIT,
};

/// Keys that clients mix into `config.configurable`, and that are no context.
const FOREIGN_KEYS: [&str; 8] = [
    "assistant_id",
    "checkpoint_id",
    "checkpoint_map",
    "checkpoint_ns",
    "graph_id",
    "run_id",
    "thread_id",
    "langgraph_auth_user",
];
const MAX_DELAY: Duration = Duration::from_hours(10 * 366 * 24);

/// Merges configs and contexts key by key. Later ones win, and a context over its config.
pub(crate) fn context(layers: &[(&Object, &Object)]) -> ApiResult<Object> {
    let mut merged = Object::new();
    for (config, context) in layers {
        match config.get("configurable") {
            None | Some(Value::Null) => {}
            Some(Value::Object(configurable)) => {
                let mut own = configurable.clone();
                own.retain(|key, _| !FOREIGN_KEYS.contains(&key.as_str()));
                merged.extend(own);
            }
            Some(_) => return Err(Refusal::invalid("config.configurable: expected an object")),
        }
        merged.extend(Object::clone(context));
    }
    Ok(merged)
}

pub(crate) fn recursion_limit(config: &Object) -> ApiResult<Option<usize>> {
    let Some(limit) = config
        .get("recursion_limit")
        .filter(|limit| !limit.is_null())
    else {
        return Ok(None);
    };
    match limit.as_u64().and_then(|limit| usize::try_from(limit).ok()) {
        Some(limit @ 1..=MAX_RECURSION_LIMIT) => Ok(Some(limit)),
        _ => Err(Refusal::invalid(format!(
            "config.recursion_limit: expected a number from 1 to {MAX_RECURSION_LIMIT}"
        ))),
    }
}

pub(crate) fn delay(seconds: f64) -> ApiResult<Duration> {
    let delay = Duration::try_from_secs_f64(seconds).ok();
    delay
        .filter(|delay| *delay <= MAX_DELAY)
        .ok_or_else(|| Refusal::invalid("after_seconds: expected from 0 seconds to 10 years"))
}
