//! What is due at one of LangGraph's checkpoints, which it keeps as the versions of channels.

use std::collections::BTreeSet;

use rmpv::Value;
use twox_hash::XxHash3_128;

use super::{
    level::Level,
    python,
    report::{damaged, refusal},
    saved::{BRANCH_TO, JOIN, SENDS, START, Saved, Write, is_field},
};
use crate::{
    error::Error,
    storage::record::StoredFrontier,
    util::codec::{Tree, hex},
};

const PULL: &str = "__pregel_pull";
const PUSH: &str = "__pregel_push";

/// All its names are LangGraph's.
#[derive(Default)]
pub(super) struct Due {
    /// In the order in which their writes apply: by name, and then those that were sent.
    pub(super) tasks: Vec<DueTask>,
    joins: Vec<Join>,
    deferred: Vec<String>,
}

pub(super) struct DueTask {
    pub(super) node: String,
    pub(super) payload: Option<Tree>,
    pub(super) id: String,
    path: String,
}

struct Join {
    sources: Vec<String>,
    arrived: Vec<String>,
    target: String,
}

impl DueTask {
    /// Older SQLite files have no paths. The id of a task that was not sent depends on all joins
    /// into its node, of which only those are known that have been written to.
    pub(super) fn has_made(&self, write: &Write) -> bool {
        write.task_id == self.id || write.task_path == self.path
    }
}

impl Due {
    pub(super) fn at(saved: &Saved, namespace: &str) -> Result<Self, Error> {
        let mut due = Self::default();
        let mut nodes = BTreeSet::new();
        for channel in saved.values.keys() {
            let trigger = match saved.value(channel) {
                Ok(Some(_)) if channel == START => Some(START),
                Ok(Some(value)) if channel.starts_with(BRANCH_TO) => due.branch(channel, value),
                Ok(Some(value)) if channel.starts_with(JOIN) => due.join(channel, value)?,
                Err(error) if !is_field(channel) => return Err(error),
                _ => None,
            };
            nodes.extend(trigger.filter(|node| saved.is_new_to(node, channel)));
        }
        for node in nodes {
            let joins = saved.versions.keys().filter(|channel| {
                channel.starts_with(JOIN) && channel.rsplit(':').next() == Some(node)
            });
            let own = match node {
                START => START.to_owned(),
                _ => format!("{BRANCH_TO}{node}"),
            };
            let triggers = own + &String::from_iter(joins.map(String::as_str));
            due.tasks.push(DueTask {
                node: node.into(),
                payload: None,
                id: task_id(saved, namespace, node, &format!("{PULL}{triggers}")),
                path: format!("~{PULL}, {node}"),
            });
        }
        let sends = saved.value(SENDS)?.and_then(Value::as_array);
        for (place, send) in sends.into_iter().flatten().enumerate() {
            let (node, payload) = read_send(send)?;
            due.tasks.push(DueTask {
                id: task_id(saved, namespace, &node, &format!("{PUSH}{place}")),
                path: format!("~{PUSH}, {place:010}, {:010}", 0),
                node,
                payload: Some(payload),
            });
        }
        Ok(due)
    }

    /// Whether the checkpoint holds input that has yet to be applied.
    pub(super) fn is_input(&self) -> bool {
        self.tasks.iter().any(|task| task.node == START)
    }

    /// Returns the node that the channel triggers, unless that is deferred and still waits.
    fn branch<'c>(&mut self, channel: &'c str, value: &Value) -> Option<&'c str> {
        let node = &channel[BRANCH_TO.len()..];
        if value[1].as_bool() == Some(false) {
            self.deferred.push(node.into());
            return None;
        }
        Some(node)
    }

    /// Returns the join's target if it is full and has been let go.
    fn join<'c>(&mut self, channel: &'c str, value: &Value) -> Result<Option<&'c str>, Error> {
        let malformed = || damaged(format_args!("the channel {channel:?} is malformed"));
        let (sources, target) = channel[JOIN.len()..]
            .rsplit_once(':')
            .ok_or_else(malformed)?;
        // A join into a deferred node also says whether that has been let go.
        let (arrived, is_released) = match value[1].as_bool() {
            Some(is_released) => (&value[0], is_released),
            None => (value, true),
        };
        let Tree::List(arrived) = python::plain(arrived)? else {
            return Err(malformed());
        };
        let arrived = arrived.iter().map(|node| node.as_text().map(str::to_owned));
        let join = Join {
            sources: sources.split('+').map(str::to_owned).collect(),
            arrived: arrived.collect::<Option<_>>().ok_or_else(malformed)?,
            target: target.into(),
        };
        if is_released
            && join
                .sources
                .iter()
                .all(|source| join.arrived.contains(source))
        {
            return Ok(Some(target));
        }
        if !join.arrived.is_empty() {
            self.joins.push(join);
        }
        Ok(None)
    }

    /// The same in our graph, whose tasks then have the places of [`Self::tasks`].
    pub(super) fn frontier(&self, level: &Level<'_>) -> Result<StoredFrontier, Error> {
        let topology = level.topology();
        let mut next = StoredFrontier::default();
        for task in &self.tasks {
            next.tasks
                .push(level.task(&task.node, task.payload.clone())?);
        }
        for node in &self.deferred {
            next.waiting
                .push(topology.name_of(level.node(node)?).into());
        }
        for join in &self.joins {
            let mut arrived = Vec::new();
            let mut missing = Vec::new();
            for source in &join.sources {
                match join.arrived.contains(source) {
                    true => arrived.push(level.node(source)?),
                    false => missing.push(level.node(source)?),
                }
            }
            let target = level.node(&join.target)?;
            // A finished run has left the join behind, whatever has become of it.
            if topology.find_join(target, &arrived, &missing).is_some() {
                next.joins
                    .push(topology.stored_join(target, &arrived, &missing));
            } else if !self.tasks.is_empty() {
                return Err(refusal(format!(
                    "it has waited at the join of {:?} into {:?}, which `{}` does not have",
                    join.sources, join.target, topology.name
                )));
            }
        }
        Ok(next)
    }
}

/// The node and the payload of a `Send`.
pub(super) fn read_send(send: &Value) -> Result<(String, Tree), Error> {
    let Tree::List(parts) = python::plain(send)? else {
        return Err(damaged("a `Send` is malformed"));
    };
    let mut parts = parts.into_iter();
    match (parts.next(), parts.next()) {
        (Some(Tree::Text(node)), Some(payload)) => Ok((node, payload)),
        _ => Err(damaged("a `Send` is malformed")),
    }
}

/// The namespace of the subgraph that a task of the graph at `namespace` runs, without its id.
pub(super) fn inner_namespace(namespace: &str, node: &str) -> String {
    match namespace {
        "" => node.into(),
        _ => format!("{namespace}|{node}"),
    }
}

/// The id that LangGraph gives a task. `cause` says what has made it due.
fn task_id(saved: &Saved, namespace: &str, node: &str, cause: &str) -> String {
    let mut hashed = hex::decode(&saved.id.replace('-', "")).unwrap_or_default();
    let namespace = inner_namespace(namespace, node);
    hashed.extend(format!("{namespace}{}{node}{cause}", saved.step + 1).bytes());
    python::hyphenated(&format!("{:032x}", XxHash3_128::oneshot(&hashed))).unwrap_or_default()
}
