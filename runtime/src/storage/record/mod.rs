//! The records of a thread's log, as `docs/format.md` specifies them.
//!
//! All of this is a promise to later releases. A record holds its fields in this order and its
//! variants by name, and an export holds the fields by name too. The fixtures in `tests/storage`
//! fail if any of that changes.

pub(crate) mod call;
mod encode;
pub(crate) mod frame;
pub(crate) mod journal;
pub(crate) mod mark;
pub(crate) mod metadata;
pub(crate) mod skim;
pub(crate) mod steps;

use std::{borrow::Cow, collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::checkpoint::Record;
use crate::{
    error::{Error, ErrorKind},
    limits::MAX_NESTING,
    storage::record::frame::Kind,
    util::codec::Blob,
};

pub(crate) type Name = Cow<'static, str>;

/// The node that writes a call's input.
pub(crate) const START_NAME: &str = "START";

/// The [`PathSegment::visit`] of a subgraph that the graph declares.
pub(crate) const DECLARED: &str = "";

/// The name of the question that a sleep is stored as.
pub(crate) const SLEEP: &str = "stategraph.sleep";

/// The root graph's checkpoints by their records' numbers.
pub(crate) type Checkpoints = BTreeMap<u64, Box<Checkpoint>>;

/// One level down: into the graph that a task of the current step runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PathSegment {
    pub(crate) task: usize,
    /// [`DECLARED`], or what tells apart the graphs that one node calls.
    pub(crate) visit: String,
}

/// What made a checkpoint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// New input arrived. The checkpoint has the values from before it.
    #[default]
    Input,
    /// The input was applied, or a step ran.
    Loop,
    /// [`Thread::update`](crate::Thread::update), or input that
    /// [starts at a node](crate::ThreadRun::start_at).
    Update,
    /// An earlier checkpoint was copied, for a replay or into a new thread.
    Fork,
}

/// The variant's name in lower case, as it is serialized.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The state between two steps, and what is due.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    /// Empty for the root graph.
    pub(crate) path: Vec<PathSegment>,
    /// The record of the checkpoint before, or 0. A subgraph's checkpoints simply follow each
    /// other.
    pub(crate) parent: u64,
    /// The record of the snapshot that the writes build on, or 0 if that is this one.
    pub(crate) base: u64,
    /// A random id that is new with each input, update and fork. Task ids derive from it.
    pub(crate) run: u64,
    pub(crate) step: i64,
    pub(crate) source: Source,
    pub(crate) created_ms: u64,
    /// The fingerprint of the state's schema.
    pub(crate) schema: u32,
    /// Applied batch by batch, each as a step. Beside a snapshot they only inform, and some may be
    /// left out.
    pub(crate) writes: Vec<Vec<StoredWrite>>,
    /// The new values of the written fields that are not replayed.
    pub(crate) whole: Option<Blob>,
    pub(crate) snapshot: Option<StoredSnapshot>,
    pub(crate) next: StoredFrontier,
    /// The node that ran last, unless several did or none did.
    pub(crate) ran: Option<Name>,
    /// The call's metadata as a JSON object, with its [header](call::CallHeader) if it has one.
    pub(crate) metadata: Option<String>,
    /// The version of the state that wrote it. A snapshot and the checkpoints that build on it have
    /// the same.
    pub(crate) version: u32,
    /// The state's fields, where a subgraph starts from an input and so has no snapshot to list
    /// them.
    pub(crate) fields: Vec<StoredField>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredWrite {
    pub(crate) node: Name,
    pub(crate) update: Blob,
}

/// All stored fields, with the checkpoint's writes already in them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredSnapshot {
    pub(crate) fields: Vec<StoredField>,
    pub(crate) values: Blob,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredField {
    pub(crate) name: Name,
    pub(crate) reducer: Name,
    pub(crate) replayed: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct StoredFrontier {
    /// Whether input is due. That input is the first write of the next record, which is in the same
    /// commit.
    pub(crate) input: bool,
    pub(crate) tasks: Vec<StoredTask>,
    pub(crate) joins: Vec<StoredJoin>,
    /// Deferred nodes that were triggered.
    pub(crate) waiting: Vec<Name>,
    pub(crate) exit: Option<Blob>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredTask {
    pub(crate) node: Name,
    pub(crate) payload: Option<Blob>,
    /// If the payload is a subgraph's input, the version of that subgraph's state; otherwise 0.
    pub(crate) version: u32,
}

impl StoredTask {
    /// A task without a payload.
    pub(crate) fn of(node: impl Into<Name>) -> Self {
        Self {
            node: node.into(),
            payload: None,
            version: 0,
        }
    }
}

/// A join that some of its sources have reached.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredJoin {
    pub(crate) target: Name,
    pub(crate) arrived: Vec<Name>,
    pub(crate) missing: Vec<Name>,
}

/// Something that happened in the step after the latest checkpoint at `path`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Note {
    pub(crate) path: Vec<PathSegment>,
    pub(crate) fact: Fact,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fact {
    Finished {
        task: usize,
        result: TaskResult,
    },
    Failed {
        task: usize,
        message: String,
    },
    Asked {
        task: usize,
        question: StoredQuestion,
    },
    Answered {
        task: usize,
        id: String,
        answer: Blob,
    },
    Once {
        task: usize,
        key: String,
        value: Blob,
    },
    /// The step's writes did not apply, so its tasks count as unfinished again.
    Refused,
    /// The step starts over as a new run.
    Restarted {
        run: u64,
    },
    /// A part of the update that the task is putting together. It replaces an earlier one in the
    /// same place.
    Part {
        task: usize,
        key: String,
        place: usize,
        part: Part,
    },
    /// The clock answers the question with this id at `due_ms`, unless it has an answer by then.
    Timer {
        task: usize,
        id: String,
        due_ms: u64,
    },
    /// The clock has answered the question.
    Fired {
        task: usize,
        id: String,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Part {
    pub(crate) kind: PartKind,
    pub(crate) update: Blob,
    /// The version of the state that it is an update of, or 0 if it is no update.
    pub(crate) version: u32,
}

/// What becomes of a part if its task never finishes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PartKind {
    /// Finished work, which new input and updates keep.
    Done,
    /// Says that the work was given up. Only new input, which gives it up, writes it.
    StandIn,
    /// Finished work that is dropped, since it may be an update of another state than the graph's.
    Private,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TaskResult {
    pub(crate) schema: u32,
    pub(crate) update: Blob,
    /// The targets of the route that the node returned. Routers are pure, so they just run again.
    pub(crate) targets: Vec<StoredTask>,
    pub(crate) exits: Vec<Blob>,
    /// The version of the state that wrote it, which may be later than its checkpoint's.
    pub(crate) version: u32,
    /// Whether the node returned a route, though perhaps to no target.
    pub(crate) routed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredQuestion {
    pub(crate) id: String,
    /// Which of its task's questions this is.
    pub(crate) key: String,
    pub(crate) name: Name,
    /// The nodes from the root graph down to the one that asks.
    pub(crate) nodes: Vec<Name>,
    pub(crate) value: Blob,
    /// What a [`Fact::Timer`] has said of it. Only a journal has this.
    #[serde(skip)]
    pub(crate) due_ms: Option<u64>,
}

impl StoredQuestion {
    pub(crate) fn is_sleep(&self) -> bool {
        self.name == SLEEP
    }
}

/// What the bytes of a [`Record`] hold.
pub(crate) enum DecodedRecord {
    Checkpoint(Box<Checkpoint>),
    Note(Box<Note>),
}

impl Checkpoint {
    pub(super) const FIELDS: usize = 16;

    /// Drops the writes and values, which only loading needs.
    pub(crate) fn into_header(self) -> Self {
        Self {
            writes: Vec::new(),
            whole: None,
            snapshot: None,
            fields: Vec::new(),
            ..self
        }
    }

    /// [`Self::into_header`] as a copy.
    pub(crate) fn header(&self) -> Self {
        Self {
            path: self.path.clone(),
            next: self.next.clone(),
            ran: self.ran.clone(),
            metadata: self.metadata.clone(),
            writes: Vec::new(),
            whole: None,
            snapshot: None,
            fields: Vec::new(),
            ..*self
        }
    }

    /// Whether it holds a run's input, so that the tasks after it are the first of that run.
    pub(crate) fn is_after_start(&self) -> bool {
        self.ran.as_deref() == Some(START_NAME)
    }

    /// The nodes that ran in the step which this checkpoint ends. Where those are several, only its
    /// writes name them, so a header names none.
    pub(crate) fn last_nodes(&self) -> impl Iterator<Item = &Name> {
        let several = self.writes.last().filter(|_| self.ran.is_none());
        let writers = several.into_iter().flatten().map(|write| &write.node);
        self.ran.iter().chain(writers)
    }

    pub(crate) fn decoded_metadata(&self) -> Map<String, Value> {
        metadata::of_user(self.metadata.as_deref())
    }
}

impl DecodedRecord {
    pub(crate) fn decode(record: &Record) -> Result<Self, Error> {
        let sequence = record.sequence;
        let entry = match frame::open_plain(&record.bytes, || format!("record {sequence}"))? {
            Some((Kind::Checkpoint, body)) => rmp_serde::from_slice(body).map(Self::Checkpoint),
            Some((Kind::Note, body)) => rmp_serde::from_slice(body).map(Self::Note),
            Some(_) => return Err(damaged(sequence, "is neither a checkpoint nor a note")),
            None => return Err(damaged(sequence, "fails its checksum")),
        };
        match entry.map_err(|cause| damaged(sequence, "cannot be decoded").caused_by(cause))? {
            entry if entry.path().len() > MAX_NESTING => {
                Err(damaged(sequence, "is nested too deeply"))
            }
            // Counting on from a larger step could overflow.
            Self::Checkpoint(checkpoint) if checkpoint.step.unsigned_abs() > 1 << 62 => {
                Err(damaged(sequence, "has an impossible step"))
            }
            entry => Ok(entry),
        }
    }

    pub(crate) fn into_root_checkpoint(self) -> Option<Box<Checkpoint>> {
        match self {
            Self::Checkpoint(checkpoint) if checkpoint.path.is_empty() => Some(checkpoint),
            _ => None,
        }
    }

    fn path(&self) -> &[PathSegment] {
        match self {
            Self::Checkpoint(checkpoint) => &checkpoint.path,
            Self::Note(note) => &note.path,
        }
    }
}

pub(crate) fn damaged(sequence: u64, how: &str) -> Error {
    Error::new(
        ErrorKind::Decode,
        format!(
            "record {sequence} {how}; restore the database from a backup, or delete the thread"
        ),
    )
}
