//! A checkpoint of LangGraph's, and the writes of the step after it.

use std::collections::BTreeMap;

use rmpv::Value;
use serde::Deserialize;
use serde_json::Map;

use super::{
    python,
    report::{damaged, refusal},
};
use crate::{error::Error, storage::record::Source};

/// The channel that holds a call's input, and the node that applies it.
pub(super) const START: &str = "__start__";
pub(super) const SENDS: &str = "__pregel_tasks";
pub(super) const BRANCH_TO: &str = "branch:to:";
pub(super) const JOIN: &str = "join:";
/// The rows of a task that are not its result.
pub(super) const ERROR: &str = "__error__";
pub(super) const INTERRUPT: &str = "__interrupt__";
pub(super) const RESUME: &str = "__resume__";

/// The version of the checkpoints that can be read.
const FORMAT: u64 = 4;
/// The task that stands for a `Command` which was given as a call's input.
const CALLER: &str = "00000000-0000-0000-0000-000000000000";
/// The keys of a checkpoint's metadata that are LangGraph's, beside `step` and `source`.
const BOOKKEEPING: [&str; 2] = ["parents", "counters_since_delta_snapshot"];

pub(super) struct Saved {
    pub(super) id: String,
    pub(super) created_ms: u64,
    pub(super) step: i64,
    pub(super) source: Source,
    /// The caller's own.
    pub(super) metadata: Map<String, serde_json::Value>,
    /// A value that cannot be read is an error only if it is needed.
    pub(super) values: BTreeMap<String, Result<Value, Error>>,
    pub(super) versions: BTreeMap<String, String>,
    /// For each node, the versions of the channels that it has last run on.
    pub(super) seen: BTreeMap<String, BTreeMap<String, String>>,
}

/// One row of the table of writes.
pub(super) struct Write {
    pub(super) task_id: String,
    pub(super) task_path: String,
    pub(super) index: i64,
    pub(super) channel: String,
    pub(super) kind: String,
    pub(super) bytes: Vec<u8>,
}

/// Whether a channel is a field of the state.
pub(super) fn is_field(channel: &str) -> bool {
    !["__", "branch:", JOIN]
        .iter()
        .any(|prefix| channel.starts_with(prefix))
}

/// A checkpoint's metadata.
pub(super) struct Metadata {
    /// The caller's keys.
    pub(super) own: Map<String, serde_json::Value>,
    step: Option<i64>,
    source: Option<Source>,
}

pub(super) fn read_metadata(json: &[u8]) -> Result<Metadata, Error> {
    let mut metadata: Map<_, _> = serde_json::from_slice(json)
        .map_err(|cause| damaged(format_args!("a checkpoint's metadata: {cause}")))?;
    let step = metadata.remove("step").and_then(|step| step.as_i64());
    let source = metadata
        .remove("source")
        .map(Source::deserialize)
        .transpose();
    let source = source.map_err(|cause| damaged(format_args!("a checkpoint's source: {cause}")))?;
    // Keys like ours would be taken for what the library itself stores with a call.
    metadata
        .retain(|key, _| !BOOKKEEPING.contains(&key.as_str()) && !key.starts_with("stategraph."));
    Ok(Metadata {
        own: metadata,
        step,
        source,
    })
}

impl Saved {
    pub(super) fn read(id: &str, checkpoint: Value, metadata: &[u8]) -> Result<Self, Error> {
        let mut parts = entries(checkpoint)?;
        let mut take = |name: &str| {
            let lacking = || damaged(format_args!("a checkpoint lacks `{name}`"));
            parts.remove(name).ok_or_else(lacking)
        };
        match take("v")?.as_u64() {
            Some(FORMAT) => {}
            Some(..FORMAT) => return Err(python::older_data()),
            _ => {
                return Err(refusal(
                    "it has a checkpoint in a newer format than LangGraph 1.3 has; upgrade \
                     stategraph",
                ));
            }
        }
        let time = take("ts")?;
        let time = time
            .as_str()
            .and_then(|time| time.parse::<jiff::Timestamp>().ok());
        let created_ms = time.and_then(|time| u64::try_from(time.as_millisecond()).ok());
        let Metadata { own, step, source } = read_metadata(metadata)?;

        let mut seen = BTreeMap::new();
        for (node, channels) in entries(take("versions_seen")?)? {
            seen.insert(node, versions(channels)?);
        }
        let values = entries(take("channel_values")?)?.into_iter();
        Ok(Self {
            id: id.into(),
            created_ms: created_ms.ok_or_else(|| damaged("a checkpoint has no time"))?,
            step: step
                .filter(|step| (-2..1 << 62).contains(step))
                .ok_or_else(|| damaged("a checkpoint has no step"))?,
            // Under `durability="exit"`, a stub without a source holds the first writes.
            source: source.unwrap_or(Source::Update),
            metadata: own,
            values: values
                .map(|(channel, value)| (channel, python::without_snapshot(value)))
                .collect(),
            versions: versions(take("channel_versions")?)?,
            seen,
        })
    }

    pub(super) fn value(&self, channel: &str) -> Result<Option<&Value>, Error> {
        let found = self.values.get(channel).map(Result::as_ref);
        found.transpose().map_err(Error::clone)
    }

    /// Whether `channel` has changed since `node` last ran on it.
    pub(super) fn is_new_to(&self, node: &str, channel: &str) -> bool {
        let seen = self.seen.get(node).and_then(|seen| seen.get(channel));
        self.versions.get(channel) > seen
    }

    /// The node that has run last, unless that was none.
    pub(super) fn last_node(&self) -> Option<&str> {
        let nodes = self.seen.iter().filter(|(node, _)| !node.starts_with("__"));
        let newest = nodes.filter_map(|(node, seen)| Some((seen.values().max()?, node)));
        newest.max().map(|(_, node)| node.as_str())
    }
}

impl Write {
    pub(super) fn value(&self) -> Result<Value, Error> {
        python::decode(&self.kind, &self.bytes)
    }

    pub(super) fn is_callers(&self) -> bool {
        self.task_id == CALLER
    }

    /// Whether it is part of a task's result, and not its error, question or answers.
    pub(super) fn is_result(&self) -> bool {
        self.index >= 0 && self.channel != "__error_source_node__"
    }
}

fn entries(map: Value) -> Result<BTreeMap<String, Value>, Error> {
    let malformed = || damaged("a checkpoint is malformed");
    let Value::Map(entries) = map else {
        return Err(malformed());
    };
    let entry =
        |(key, value): (Value, Value)| Ok((key.as_str().ok_or_else(malformed)?.into(), value));
    entries.into_iter().map(entry).collect()
}

/// Versions as texts that sort as they do.
fn versions(map: Value) -> Result<BTreeMap<String, String>, Error> {
    let version = |(channel, version): (String, Value)| {
        let number = version.as_u64().map(|number| format!("{number:032}"));
        let text = version.as_str().map(str::to_owned).or(number);
        Ok((
            channel,
            text.ok_or_else(|| damaged("a channel has no version"))?,
        ))
    };
    entries(map)?.into_iter().map(version).collect()
}
