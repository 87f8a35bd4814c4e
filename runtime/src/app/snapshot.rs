//! A thread at one checkpoint.

use std::{any::Any, fmt, num::ParseIntError, str::FromStr, sync::Arc, time::SystemTime};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{
    engine::{
        batch::decode_update,
        ctx::question::{Asked, PendingQuestion, Question},
        event::TaskId,
        graph::{Graph, NodeName, slot::Slot},
        thread::view::CheckpointView,
    },
    error::{Error, ErrorKind},
    state::GraphState,
    storage::record::{DECLARED, Source, mark::StopReason},
    util::{clock, codec, codec::Blob},
};

/// Names a checkpoint within its thread. Later ones are greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CheckpointId(pub(super) u64);

impl fmt::Display for CheckpointId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<u64> for CheckpointId {
    fn from(number: u64) -> Self {
        Self(number)
    }
}

impl From<CheckpointId> for u64 {
    fn from(id: CheckpointId) -> Self {
        id.0
    }
}

impl FromStr for CheckpointId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        text.parse().map(Self)
    }
}

/// A thread, or a subgraph inside it, between two steps: its values, and what is due.
#[derive(Clone)]
pub struct Snapshot<G: Graph>(Arc<SnapshotData<G>>);

struct SnapshotData<G: Graph> {
    view: CheckpointView<G::State>,
    next: Vec<G::Node>,
    tasks: Vec<TaskSnapshot<G>>,
    questions: Vec<PendingQuestion>,
}

/// One task of a [`Snapshot`]'s step.
#[derive(Clone)]
pub struct TaskSnapshot<G: Graph> {
    id: TaskId,
    node: G::Node,
    payload: Option<Blob>,
    update: Option<<G::State as GraphState>::Update>,
    error: Option<String>,
}

impl<G: Graph> Snapshot<G> {
    /// Leaves out the tasks of nodes that the graph no longer has.
    pub(super) fn new(view: CheckpointView<G::State>) -> Result<Self, Error> {
        let checkpoint = &view.checkpoint;
        let due = &checkpoint.next.tasks;
        let mut tasks = Vec::new();
        let mut next = Vec::new();
        for (index, task) in due.iter().enumerate() {
            let Some(node) = G::Node::from_name(&task.node) else {
                continue;
            };
            let journal = view.journal.tasks.get(&index);
            let mut update = None;
            match journal.and_then(|journal| journal.result.as_ref()) {
                Some(result) => update = Some(decode_update::<G::State>(&result.update)?),
                None => next.push(node),
            }
            tasks.push(TaskSnapshot {
                id: TaskId::derive(checkpoint.run, checkpoint.step.saturating_add(1), index),
                node,
                payload: task.payload.clone(),
                update,
                error: journal.and_then(|journal| journal.failure.clone()),
            });
        }
        // A removed node is shown as its successor, or a thread that is due there would look
        // finished.
        for removed in G::Node::FORMER.removed {
            if due.iter().any(|task| task.node == removed.name)
                && let Some(successor) = removed.successor
                && !next.contains(&G::Node::ALL[successor])
            {
                next.push(G::Node::ALL[successor]);
            }
        }
        let questions = view
            .journal
            .open_questions()
            .iter()
            .map(|open| PendingQuestion::new(open.question))
            .collect();
        Ok(Self(Arc::new(SnapshotData {
            view,
            next,
            tasks,
            questions,
        })))
    }

    /// The state, with the [`pending_writes`](Self::pending_writes) applied.
    pub fn values(&self) -> &G::State {
        self.0.view.values()
    }

    /// The nodes that a resume runs. A worker is listed once for each of its tasks. A deferred node
    /// that still waits is not here, and a removed node reads as its successor.
    pub fn next(&self) -> &[G::Node] {
        &self.0.next
    }

    /// All tasks of the next step, the finished ones too.
    pub fn tasks(&self) -> &[TaskSnapshot<G>] {
        &self.0.tasks
    }

    /// What the finished tasks of the next step wrote, in the order in which it applies.
    pub fn pending_writes(
        &self,
    ) -> impl Iterator<Item = (G::Node, &<G::State as GraphState>::Update)> {
        self.tasks()
            .iter()
            .filter_map(|task| Some((task.node, task.update.as_ref()?)))
    }

    /// The questions that wait for an answer, at any depth.
    pub fn questions(&self) -> &[PendingQuestion] {
        &self.0.questions
    }

    /// When the first of its sleeps and deadlines ends, at any depth.
    pub fn wakes_at(&self) -> Option<SystemTime> {
        self.0.view.journal.next_timer_ms().map(clock::from_ms)
    }

    /// Why the thread stopped here.
    ///
    /// There is none for an earlier checkpoint or the inside of a subgraph, while a call runs or
    /// after it was killed, and when the run is done. A pause has none if it was made by a fork or
    /// stored by the first release. An update keeps the reason of a pause that asks no question.
    pub fn stop_reason(&self) -> Option<StopReason> {
        self.0.view.stop.reason
    }

    /// The error with which the thread stopped here, up to 2,000 bytes of it. There is none if the
    /// checkpointer was what failed.
    pub fn stop_message(&self) -> Option<&str> {
        self.0.view.stop.message.as_deref()
    }

    /// The one pending question of the type `Q`.
    ///
    /// # Errors
    /// If there is none, or there are several; choose among those from
    /// [`questions`](Self::questions).
    pub fn question<Q: Question>(&self) -> Result<Asked<Q>, Error> {
        only_question(self.questions(), Q::NAME)?.parse()
    }

    /// The inside of the subgraph `slot`, once for each of its tasks that has begun and not
    /// finished.
    ///
    /// # Errors
    /// If what is stored does not match the subgraph.
    pub fn subgraphs<Child: Graph>(
        &self,
        slot: Slot<G, Child>,
    ) -> Result<Vec<Snapshot<Child>>, Error> {
        let view = &self.0.view;
        // A subgraph with the same type of state starts from its parent's.
        let parent_state: Arc<dyn Any + Send + Sync> = view.before().clone();
        let shared = parent_state.downcast::<Child::State>().ok();
        let mut snapshots = Vec::new();
        for (&index, journal) in &view.journal.tasks {
            let task = view.checkpoint.next.tasks.get(index);
            if task.is_some_and(|task| task.node == slot.name)
                && journal.result.is_none()
                && let Some(visit) = journal.visits.get(DECLARED)
                && let Some(inside) = CheckpointView::of_visit(visit, shared.clone())?
            {
                snapshots.push(Snapshot::new(inside)?);
            }
        }
        Ok(snapshots)
    }

    /// The checkpoint's id. For an empty thread and for the inside of a subgraph, this id names no
    /// checkpoint.
    pub fn id(&self) -> CheckpointId {
        CheckpointId(self.0.view.id)
    }

    /// The checkpoint that this one follows or branches from.
    pub fn parent(&self) -> Option<CheckpointId> {
        let parent = self.0.view.checkpoint.parent;
        (parent > 0).then_some(CheckpointId(parent))
    }

    /// Whether the thread has no checkpoint, so that all else here is a default.
    pub fn is_empty(&self) -> bool {
        self.0.view.id == 0 && self.0.view.checkpoint.path.is_empty()
    }

    /// Whether `START` is due with new input, which is not in the values yet.
    pub fn is_before_input(&self) -> bool {
        self.0.view.checkpoint.next.input
    }

    /// The step's number, which is one more than the parent checkpoint's. A thread's first input is
    /// step -1.
    pub fn step(&self) -> i64 {
        self.0.view.checkpoint.step
    }

    /// What made the checkpoint.
    pub fn source(&self) -> Source {
        self.0.view.checkpoint.source
    }

    /// When it was made, by the runner's clock.
    pub fn created_at(&self) -> SystemTime {
        clock::from_ms(self.0.view.checkpoint.created_ms)
    }

    /// What the call that made it was given with [`metadata`](crate::ThreadRun::metadata).
    pub fn metadata(&self) -> Map<String, Value> {
        self.0.view.checkpoint.decoded_metadata()
    }
}

fn only_question<'a>(
    questions: &'a [PendingQuestion],
    name: &str,
) -> Result<&'a PendingQuestion, Error> {
    let matching: Vec<_> = questions
        .iter()
        .filter(|question| question.name() == name)
        .collect();
    match matching[..] {
        [question] => Ok(question),
        [] => Err(Error::new(
            ErrorKind::UnknownQuestion,
            format!("no `{name}` question is pending; see `questions()` for those that are"),
        )),
        _ => Err(Error::new(
            ErrorKind::AmbiguousQuestion,
            format!(
                "{} `{name}` questions are pending; choose among `questions()`",
                matching.len()
            ),
        )),
    }
}

impl<G: Graph<State: fmt::Debug>> fmt::Debug for Snapshot<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot")
            .field("id", &self.id().0)
            .field("step", &self.step())
            .field("source", &self.source())
            .field("values", self.values())
            .field("next", &self.next())
            .field("questions", &self.questions())
            .field("stop_reason", &self.stop_reason())
            .finish_non_exhaustive()
    }
}

impl<G: Graph> TaskSnapshot<G> {
    /// The id that the task also sees in its `Ctx`.
    pub fn id(&self) -> TaskId {
        self.id
    }

    /// Its node.
    pub fn node(&self) -> G::Node {
        self.node
    }

    /// What a worker was sent.
    ///
    /// # Errors
    /// If that is not a `P`.
    pub fn payload<P: DeserializeOwned>(&self) -> Result<Option<P>, Error> {
        self.payload
            .as_ref()
            .map(|payload| codec::decode("a payload", payload))
            .transpose()
    }

    /// What it wrote, if it has finished.
    pub fn update(&self) -> Option<&<G::State as GraphState>::Update> {
        self.update.as_ref()
    }

    /// The text of its last failure.
    pub fn error(&self) -> Option<&str> {
        self.error.as_deref()
    }
}

impl<G: Graph> fmt::Debug for TaskSnapshot<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskSnapshot")
            .field("id", &self.id)
            .field("node", &self.node)
            .field("finished", &self.update.is_some())
            .field("error", &self.error)
            .finish_non_exhaustive()
    }
}
