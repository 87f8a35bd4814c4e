//! What a caller asks of a [`JsonApp`](super::JsonApp).

use std::time::Duration;

use serde_json::{Map, Value};

use crate::{
    app::CheckpointId,
    engine::{call::Durability, ctx::answer::Answer, event::StreamMode, thread::busy::WhenBusy},
    storage::record::Source,
};

/// The key of a call's metadata under which its context is stored.
pub(super) const CONTEXT_KEY: &str = "stategraph.context";

/// A call with its options, which are those of a [`ThreadRun`](crate::ThreadRun).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call {
    /// What it does.
    pub action: Action,
    /// An earlier checkpoint at which input or a resume starts a branch. No question is open there.
    pub at: Option<CheckpointId>,
    /// Its [call id](crate::ThreadRun::call_id).
    pub id: Option<String>,
    /// What the app [makes its context from](crate::App::json_with). It is stored with the
    /// metadata.
    pub context: Map<String, Value>,
    /// What is stored with each of its checkpoints.
    pub metadata: Map<String, Value>,
    /// In place of the app's.
    pub recursion_limit: Option<usize>,
    /// In place of the app's.
    pub durability: Option<Durability>,
    /// The names of nodes to pause before. One in a subgraph is `outer:inner`, and `*` is all of
    /// the root graph's.
    pub interrupt_before: Vec<String>,
    /// The same for pausing after them.
    pub interrupt_after: Vec<String>,
    /// What it does about the runs ahead of it.
    pub when_busy: WhenBusy,
    /// How long it waits before it may begin.
    pub delay: Duration,
    /// The events to [keep](crate::Enqueue::keep_events) for followers.
    pub keep_events: StreamMode,
}

/// What a [`Call`] does.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Action {
    /// Applies an update and runs from `START`.
    Input(Value),
    /// Goes on with what is due.
    Resume(Resume),
    /// Runs again from a checkpoint.
    Replay(CheckpointId),
    /// Fails in its turn with this message, and changes nothing. It is for a protocol in which some
    /// mistakes fail the run, and not the request.
    Fail(String),
}

/// What a resume brings. The step that has begun keeps its finished tasks and its other questions.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Resume {
    /// Answers to open questions.
    pub answers: Vec<Answer>,
    /// An update that applies first, so that the due tasks see it.
    pub update: Option<Value>,
    /// What runs beside the due tasks.
    pub go_to: Vec<Target>,
}

/// Where a [`Resume`] goes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Target {
    /// The node with this name, and its payload if it is a worker.
    Node(String, Option<Value>),
    /// Drops all that is due, and so ends the run. It goes with no answer and no other target.
    End,
}

impl Call {
    /// A call with the app's defaults.
    pub fn new(action: Action) -> Self {
        Self {
            action,
            at: None,
            id: None,
            context: Map::new(),
            metadata: Map::new(),
            recursion_limit: None,
            durability: None,
            interrupt_before: Vec::new(),
            interrupt_after: Vec::new(),
            when_busy: WhenBusy::default(),
            delay: Duration::ZERO,
            keep_events: StreamMode::CHECKPOINTS,
        }
    }

    /// A call with new input.
    pub fn input(input: Value) -> Self {
        Self::new(Action::Input(input))
    }
}

/// A write from outside the graph, as by [`Thread::update`](crate::Thread::update). It is refused
/// while a call runs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Update {
    /// The update. Null writes nothing.
    pub values: Value,
    /// The node whose edges it follows, which may be `START` or `END`.
    pub as_node: Option<String>,
    /// The checkpoint at which it starts a branch.
    pub at: Option<CheckpointId>,
    /// For the graph's routers.
    pub context: Map<String, Value>,
    /// What is stored with its checkpoint.
    pub metadata: Map<String, Value>,
}

/// What becomes of the steps of a run that is [cancelled](super::JsonApp::cancel).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cancel {
    /// Those that have finished stay, as after [`QueuedRun::cancel`](crate::QueuedRun::cancel).
    KeepSteps,
    /// They go with the run's input, as after [`QueuedRun::roll_back`](crate::QueuedRun::roll_back).
    RollBack,
}

/// Narrows a thread's history, as the methods of [`History`](crate::History) do.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct HistoryQuery {
    /// At most so many.
    pub limit: Option<usize>,
    /// Only those older than this.
    pub before: Option<CheckpointId>,
    /// Only those from this source.
    pub source: Option<Source>,
    /// Only those whose call had this metadata.
    pub metadata: Map<String, Value>,
}
