//! The body that asks for a run.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stategraph::{Durability, WhenBusy, json::Target};

use super::Object;
use crate::base::refusal::{ApiResult, Refusal};

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct RunRequest {
    pub(crate) assistant_id: Option<String>,
    pub(crate) input: Option<Value>,
    pub(crate) command: Option<Command>,
    pub(crate) context: Object,
    pub(crate) config: Object,
    pub(crate) metadata: Object,
    pub(crate) checkpoint: Value,
    pub(crate) checkpoint_id: Value,
    pub(crate) interrupt_before: Names,
    pub(crate) interrupt_after: Names,
    pub(crate) stream_mode: Value,
    pub(crate) stream_subgraphs: bool,
    pub(crate) multitask_strategy: Strategy,
    pub(crate) if_not_exists: IfNotExists,
    pub(crate) after_seconds: f64,
    pub(crate) on_disconnect: OnDisconnect,
    pub(crate) on_completion: OnCompletion,
    pub(crate) webhook: Option<String>,
    pub(crate) durability: Option<WireDurability>,
}

#[derive(Clone, Default, Deserialize)]
pub(crate) struct Command {
    pub(crate) resume: Option<Value>,
    pub(crate) update: Option<Value>,
    pub(crate) goto: Option<Value>,
}

#[derive(Clone, Deserialize)]
#[serde(
    untagged,
    expecting = "expected a node's name, a list of names, or \"*\""
)]
pub(crate) enum Names {
    One(String),
    Several(Vec<String>),
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Strategy {
    #[default]
    Enqueue,
    Reject,
    Interrupt,
    Rollback,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum IfNotExists {
    #[default]
    Reject,
    Create,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OnDisconnect {
    #[default]
    Continue,
    Cancel,
}

/// What becomes of the thread of a run that names none.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OnCompletion {
    #[default]
    Delete,
    Keep,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum WireDurability {
    Sync,
    Async,
    Exit,
}

impl Default for Names {
    fn default() -> Self {
        Self::Several(Vec::new())
    }
}

impl From<Names> for Vec<String> {
    fn from(names: Names) -> Self {
        match names {
            Names::One(name) => vec![name],
            Names::Several(names) => names,
        }
    }
}

impl From<Strategy> for WhenBusy {
    fn from(strategy: Strategy) -> Self {
        match strategy {
            Strategy::Enqueue => Self::default(),
            Strategy::Reject => Self::Refuse,
            Strategy::Interrupt => Self::TakeOver,
            Strategy::Rollback => Self::RollBack,
        }
    }
}

impl From<WireDurability> for Durability {
    fn from(durability: WireDurability) -> Self {
        match durability {
            WireDurability::Sync => Self::Sync,
            WireDurability::Async => Self::Async,
            WireDurability::Exit => Self::Exit,
        }
    }
}

impl RunRequest {
    /// Its command, unless that says nothing.
    pub(crate) fn command(&self) -> Option<&Command> {
        self.command.as_ref().filter(|command| !command.is_empty())
    }
}

impl Command {
    pub(crate) fn is_empty(&self) -> bool {
        let goes_nowhere = self.targets().is_ok_and(|targets| targets.is_empty());
        self.resume.is_none() && self.update.is_none() && goes_nowhere
    }

    /// `update`, which Python may send as a list of pairs.
    pub(crate) fn update(&self) -> Option<Value> {
        let update = self.update.clone()?;
        match Vec::<(String, Value)>::deserialize(&update) {
            Ok(pairs) => Some(Object::from_iter(pairs).into()),
            Err(_) => Some(update),
        }
    }

    pub(crate) fn targets(&self) -> ApiResult<Vec<Target>> {
        match &self.goto {
            None => Ok(Vec::new()),
            Some(Value::Array(targets)) => targets.iter().map(target).collect(),
            Some(one) => Ok(vec![target(one)?]),
        }
    }
}

fn target(json: &Value) -> ApiResult<Target> {
    match (json.as_str(), json["node"].as_str()) {
        (Some("__end__"), _) => Ok(Target::End),
        (Some(node), _) => Ok(Target::Node(node.into(), None)),
        (_, Some(node)) => {
            let payload = json.get("input").filter(|input| !input.is_null());
            Ok(Target::Node(node.into(), payload.cloned()))
        }
        _ => Err(Refusal::invalid(
            "command.goto: expected a node's name, or an object with `node` and `input`",
        )),
    }
}
