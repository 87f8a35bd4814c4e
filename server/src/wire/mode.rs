//! The modes in which a run is streamed.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stategraph::stream::StreamMode;

use crate::base::refusal::{ApiResult, Refusal};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Mode {
    Values,
    Updates,
    Custom,
    Messages,
    MessagesTuple,
    Tasks,
    Checkpoints,
    Debug,
    /// Clients ask for these two beside others, so they are accepted. They give no events.
    Events,
    Tools,
}

/// Reads a name or a list of names.
pub(crate) fn read(names: &Value) -> ApiResult<Vec<Mode>> {
    let names = match names {
        Value::Null => &[],
        Value::Array(names) => &names[..],
        name => std::slice::from_ref(name),
    };
    let mut modes = Vec::new();
    for name in names {
        let mode = Mode::deserialize(name)
            .map_err(|cause| Refusal::invalid(format!("stream_mode: {cause}")))?;
        if !modes.contains(&mode) {
            modes.push(mode);
        }
    }
    Ok(modes)
}

/// The events that these modes are made from.
pub(crate) fn needed(modes: &[Mode], with_subgraphs: bool) -> StreamMode {
    // A task's start tells which subgraph its tokens and emitted values belong to.
    let always = if with_subgraphs {
        StreamMode::SUBGRAPHS | StreamMode::TASKS
    } else {
        StreamMode::CHECKPOINTS
    };
    let tasks = StreamMode::TASKS | StreamMode::VALUES | StreamMode::UPDATES;
    modes.iter().fold(always, |needed, mode| match mode {
        Mode::Values => needed | StreamMode::VALUES,
        Mode::Updates => needed | StreamMode::UPDATES,
        Mode::Custom => needed | StreamMode::CUSTOM,
        Mode::Messages | Mode::MessagesTuple => needed | StreamMode::MESSAGES,
        Mode::Tasks => needed | tasks,
        Mode::Checkpoints => needed | StreamMode::CHECKPOINTS,
        Mode::Debug => needed | tasks | StreamMode::CHECKPOINTS,
        Mode::Events | Mode::Tools => needed,
    })
}
