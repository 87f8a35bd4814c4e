//! What the log says of a call beside its steps: whose it is, its options, and how it ended.
//!
//! A call's header is stored with its metadata. So it is in each of the call's checkpoints, and in
//! the mark of a call that has no checkpoint yet, and no pruning can lose it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    Name, StoredQuestion,
    metadata::{self, HEADER_KEY},
};
use crate::{
    error::{Error, ErrorKind},
    message::Usage,
    storage::checkpoint::Status,
};

/// How much of an error is kept. Lists read it, and a task's note has all of it.
const MAX_MESSAGE_BYTES: usize = 2_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CallHeader {
    /// The name of the app.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) name: Option<String>,
    /// Present if the call has an id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) run: Option<RunHeader>,
    #[serde(skip_serializing_if = "CallOptions::is_empty")]
    pub(crate) options: CallOptions,
}

/// Names a run. Every call that goes on with the run has the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RunHeader {
    pub(crate) id: String,
    /// The graph whose workers may go on with it.
    pub(crate) graph: String,
    pub(crate) kind: RunKind,
    /// The last record before the run's own.
    pub(crate) after: u64,
    /// The status that the thread had then.
    pub(crate) status: Status,
}

/// What a run does. It serializes as its name in snake case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunKind {
    /// It applies new input.
    Input,
    /// It resumes, with answers or without.
    Resume,
    /// It runs again from an earlier checkpoint.
    Replay,
    /// A worker made it, to go on after a deadline or after the sleep of a call without an id.
    Timer,
    /// It goes on with a call without an id, whose runner died.
    Recovery,
}

/// The options in which a call differs from its app.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CallOptions {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) recursion_limit: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) max_concurrency: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) durability: Option<StoredDurability>,
    /// Whether the app's breakpoints are dropped.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) without_breakpoints: bool,
    /// The call's own breakpoints, each as the nodes from the root graph down.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) interrupt_before: Vec<Vec<Name>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) interrupt_after: Vec<Vec<Name>>,
    /// The bits of the stream modes whose events a worker keeps.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) keep: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StoredDurability {
    Sync,
    Async,
    Exit,
}

/// What the stop mark of a call with an id says of its run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RunReport {
    /// Absent if the run is to go on, as after a sleep or a hand-over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) end: Option<RunEnd>,
    /// The tokens of each model.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) usage: Vec<(String, Usage)>,
    /// The open questions that the run did away with.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) dropped: Vec<StoredQuestion>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RunEnd {
    pub(crate) outcome: RunOutcome,
    pub(crate) ended_ms: u64,
    /// From then on the run is forgotten, and its id is free.
    pub(crate) expires_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RunOutcome {
    Done,
    Paused(StoredPause),
    Failed(StoredError),
    Cancelled,
    RolledBack,
}

/// The pauses that end a run.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StoredPause {
    Question,
    Before,
    After,
    Stopped,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredError {
    /// The name of an [`ErrorKind`]. It is text, so that one of a later release can be read.
    kind: String,
    message: String,
    node: Option<String>,
}

impl CallHeader {
    /// The header in a call's stored metadata. Most calls have none, and cost no decoding.
    pub(crate) fn read(stored: Option<&str>) -> Self {
        /// The user's entries are skipped, however deep they are.
        #[derive(Deserialize)]
        struct Metadata {
            // This is `HEADER_KEY`, which serde takes only as a literal.
            #[serde(rename = "stategraph.call")]
            header: CallHeader,
        }

        stored
            .filter(|json| json.contains(HEADER_KEY))
            .and_then(|json| serde_json::from_str::<Metadata>(json).ok())
            .map(|metadata| metadata.header)
            .unwrap_or_default()
    }

    /// The metadata to store for a call with this header, to which its user attached `attached`.
    pub(crate) fn store_with(&self, attached: &Map<String, Value>) -> Option<String> {
        if is_default(self) {
            return metadata::encode(attached);
        }
        let mut all = attached.clone();
        all.insert(HEADER_KEY.into(), serde_json::json!(self));
        metadata::encode(&all)
    }
}

impl CallOptions {
    pub(crate) fn is_empty(&self) -> bool {
        is_default(self)
    }

    /// These options of an earlier call, changed by those of the call that goes on with it.
    pub(crate) fn changed_by(mut self, own: &Self) -> Self {
        self.recursion_limit = own.recursion_limit.or(self.recursion_limit);
        self.max_concurrency = own.max_concurrency.or(self.max_concurrency);
        self.durability = own.durability.or(self.durability);
        if own.without_breakpoints {
            self.without_breakpoints = true;
            self.interrupt_before.clear();
            self.interrupt_after.clear();
        }
        for (paths, added) in [
            (&mut self.interrupt_before, &own.interrupt_before),
            (&mut self.interrupt_after, &own.interrupt_after),
        ] {
            paths.retain(|path| !added.contains(path));
            paths.extend_from_slice(added);
        }
        self
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl StoredError {
    pub(crate) fn new(error: &Error) -> Self {
        let kind = serde_json::json!(error.kind());
        Self {
            kind: kind.as_str().unwrap_or_default().to_owned(),
            message: shortened(error.message()),
            node: error.node().map(str::to_owned),
        }
    }

    /// The error again, with its causes as text.
    pub(crate) fn to_error(&self) -> Error {
        let kind = serde_json::from_value(self.kind.as_str().into()).unwrap_or(ErrorKind::Node);
        let error = Error::new(kind, self.message.as_str());
        match &self.node {
            Some(node) => error.in_node(node),
            None => error,
        }
    }
}

/// The start of an error's message.
pub(crate) fn shortened(mut message: String) -> String {
    if message.len() > MAX_MESSAGE_BYTES {
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        message.push('…');
    }
    message
}
