//! Marks: the notes that say how a call ended, and how the next one went on.
//!
//! A mark is stored as a `once` result of the first task, under a key that no `once` has. So the
//! first release, which knows no marks, reads such a log and passes over them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Fact, Note, PathSegment, call::RunReport};
use crate::{error::Error, storage::checkpoint::Status, util::codec};

const KEY: &str = "stategraph.mark";

/// Why a thread's last call ended before its run was done.
///
/// | Reason | The thread's [`Status`] |
/// |---|---|
/// | `Question` | `Waiting` |
/// | `Breakpoint`, `Sleeping`, `Stopped`, `Cancelled`, `Dropped` | `Paused` |
/// | `Limit`, `Failed` | `Failed` |
/// | `HandedOver` | `Abandoned` |
///
/// Where the table says `Paused`, a thread that has an open question is `Waiting`.
/// [`Snapshot::stop_reason`](crate::Snapshot::stop_reason) says when a thread has no reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopReason {
    /// A node asked a question.
    Question,
    /// The run paused at a breakpoint, and its caller was told so.
    Breakpoint,
    /// [`Control::stop`](crate::Control::stop) was called.
    Stopped,
    /// [`Control::cancel`](crate::Control::cancel) was called, or the run was cancelled by its id.
    Cancelled,
    /// The call's future or stream was dropped.
    Dropped,
    /// The run met its limit of steps, tasks, nesting or recoveries.
    Limit,
    /// A node, a reducer or the checkpointer failed.
    Failed,
    /// [`Control::hand_over`](crate::Control::hand_over) left the thread to a recovery.
    HandedOver,
    /// A node [sleeps](crate::Ctx::sleep).
    Sleeping,
}

impl StopReason {
    /// Whether a call that stops for this reason can leave its thread in `status`.
    fn leaves(self, status: Status) -> bool {
        match self {
            Self::Question => status == Status::Waiting,
            Self::Breakpoint | Self::Stopped | Self::Cancelled | Self::Dropped | Self::Sleeping => {
                status.is_paused()
            }
            Self::Limit | Self::Failed => status == Status::Failed,
            Self::HandedOver => status == Status::Abandoned,
        }
    }
}

/// The variant's name in snake case, as it is serialized.
impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The way from the root graph to a subgraph's run. It is empty for the root graph itself.
pub(crate) type GraphPath = Vec<PathSegment>;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mark {
    /// A call's last record. It counts only while it is the last of the log.
    Stopped(StopMark),
    /// Stored with the claim of a call that goes on with the step that is due.
    Resumed(ResumeMark),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StopMark {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<StopReason>,
    /// The start of the call's error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) message: Option<String>,
    /// The graphs that stand at a breakpoint of which the caller was told.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) breakpoints: Vec<GraphPath>,
    /// Present if the call has an id, unless it was dropped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) run: Option<Box<RunReport>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ResumeMark {
    /// The graphs whose breakpoints the call passes. That holds until each has another checkpoint.
    pub(crate) passed: Vec<GraphPath>,
    /// How many recoveries in a row have begun here, this one included.
    pub(crate) recoveries: u32,
    /// The call's metadata as a checkpoint would hold it, if the log says otherwise so far.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) metadata: Option<String>,
}

impl Mark {
    /// The mark that `fact` holds, if it is one.
    pub(crate) fn of(fact: &Fact) -> Option<Self> {
        let Fact::Once { key, value, .. } = fact else {
            return None;
        };
        // One that a later release wrote counts as a stop that reported nothing, which is safe.
        let unknown = |_| Self::Stopped(StopMark::default());
        (key == KEY).then(|| codec::decode("a mark", value).unwrap_or_else(unknown))
    }

    pub(crate) fn to_note(&self) -> Result<Note, Error> {
        let fact = Fact::Once {
            task: 0,
            key: KEY.to_owned(),
            value: codec::encode_unchecked("a mark", self)?,
        };
        Ok(Note {
            path: Vec::new(),
            fact,
        })
    }
}

impl StopMark {
    pub(crate) fn new(reason: StopReason) -> Self {
        Self {
            reason: Some(reason),
            ..Self::default()
        }
    }

    /// What to show of a thread in `status` whose log ends with `last`.
    ///
    /// The mark is missing or outdated if the first release ran the call, or if the checkpointer
    /// failed. The status then says what it can.
    pub(crate) fn shown(last: Option<&Self>, status: Status) -> Self {
        let is_current = |mark: &&Self| mark.reason.is_some_and(|reason| reason.leaves(status));
        match (last.filter(is_current), status) {
            (Some(mark), _) => mark.clone(),
            (None, Status::Waiting) => Self::new(StopReason::Question),
            (None, Status::Failed) => Self::new(StopReason::Failed),
            (None, _) => Self::default(),
        }
    }
}
