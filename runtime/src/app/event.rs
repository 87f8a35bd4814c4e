//! What a stream carries.

use std::{
    any::{Any, TypeId},
    fmt,
    marker::PhantomData,
    sync::Arc,
};

use super::{CheckpointId, Pause, Values};
use crate::{
    engine::{
        ctx::question::PendingQuestion,
        event::{
            CustomEvent, MessageEvent, NodePath, Origin, UsageEvent,
            kept::KeptGraphEvent,
            sink::{GraphEvent, QueuedEvent},
        },
        executor::event::{ExecutorEvent, TaskPhase},
        graph::{Graph, NodeName, slot::Slot},
    },
    state::GraphState,
    storage::record::{Source, StoredJoin},
};

/// One event of a run of `G`. [`StreamMode`](crate::stream::StreamMode) chooses which ones arrive.
#[derive(Clone)]
#[non_exhaustive]
pub enum Event<G: Graph> {
    /// The whole state. While you keep this event, the next step has to copy the state.
    Values(Values<G::State>),
    /// What a task wrote.
    Update(UpdateEvent<G>),
    /// A piece of a message, from any depth.
    Message(MessageEvent),
    /// A value that a node emitted, from any depth.
    Custom(CustomEvent),
    /// A task began or ended.
    Task(TaskEvent<G>),
    /// The thread gained a checkpoint.
    Checkpoint(CheckpointEvent),
    /// Something happened inside a subgraph.
    Subgraph(SubgraphEvent<G>),
    /// The run is ending with a join that only some of its sources reached.
    UnfilledJoin(UnfilledJoin),
    /// New input or a replay dropped these questions, so they can no longer be answered.
    QuestionsDropped(Vec<PendingQuestion>),
    /// The run paused. Nothing follows.
    Paused(Pause<G>),
    /// The run finished with this state. Nothing follows.
    Done(Values<G::State>),
    /// The tokens of a call to a model, from any depth.
    Usage(UsageEvent),
}

impl<G: Graph> Event<G> {
    /// The event of the root graph `G`, unless it is not for readers.
    pub(super) fn of_queued(queued: QueuedEvent) -> Option<Self> {
        match queued {
            QueuedEvent::Custom(event) => Some(Self::Custom(event)),
            QueuedEvent::Message(event) => Some(Self::Message(event)),
            QueuedEvent::Usage(event) => Some(Self::Usage(event)),
            QueuedEvent::Withheld(_) | QueuedEvent::Flush(_) => None,
            QueuedEvent::Graph(ancestors, event) => Self::new(ancestors, 0, event),
        }
    }

    /// Gives an event of the executor its types back. `ancestors` are the subgraph tasks that it
    /// happened under, outermost first, and the first `depth` of them lead to `G`. If there are
    /// more, the event is from a subgraph of `G`. The result is `None` if the event's state or node
    /// is not one of `G`.
    fn new(ancestors: Arc<[Origin]>, depth: usize, event: Arc<dyn GraphEvent>) -> Option<Self> {
        if ancestors.len() > depth {
            return Some(Self::Subgraph(SubgraphEvent {
                ancestors,
                depth,
                event,
                graph: PhantomData,
            }));
        }
        let event: Arc<dyn Any + Send + Sync> = event;
        let event = match event.downcast::<ExecutorEvent<G::State>>() {
            Ok(event) => Arc::unwrap_or_clone(event),
            Err(other) => {
                let find_node = |name: &str| G::Node::from_name(name).map(NodeName::index);
                ExecutorEvent::restore(other.downcast_ref::<KeptGraphEvent>()?, find_node)?
            }
        };
        let node_at = |index: usize| G::Node::ALL.get(index).copied();
        Some(match event {
            ExecutorEvent::Values(state) => Self::Values(Values::new(state)),
            ExecutorEvent::Update {
                node,
                origin,
                update,
                is_repeat,
            } => Self::Update(UpdateEvent {
                node: node_at(node)?,
                origin,
                update,
                is_repeat,
            }),
            ExecutorEvent::Task {
                node,
                origin,
                phase,
            } => Self::Task(TaskEvent {
                node: node_at(node)?,
                origin,
                phase,
            }),
            ExecutorEvent::Checkpoint { id, step, source } => {
                Self::Checkpoint(CheckpointEvent { id, step, source })
            }
            ExecutorEvent::UnfilledJoin(join) => Self::UnfilledJoin(UnfilledJoin(join)),
            ExecutorEvent::QuestionsDropped(questions) => Self::QuestionsDropped(questions),
        })
    }
}

impl<G: Graph<State: fmt::Debug + GraphState<Update: fmt::Debug>>> fmt::Debug for Event<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Values(values) => f.debug_tuple("Values").field(values).finish(),
            Self::Update(event) => event.fmt(f),
            Self::Message(event) => event.fmt(f),
            Self::Custom(event) => event.fmt(f),
            Self::Usage(event) => event.fmt(f),
            Self::Task(event) => event.fmt(f),
            Self::Checkpoint(event) => event.fmt(f),
            Self::Subgraph(event) => event.fmt(f),
            Self::UnfilledJoin(event) => event.fmt(f),
            Self::QuestionsDropped(questions) => {
                f.debug_tuple("QuestionsDropped").field(questions).finish()
            }
            Self::Paused(pause) => pause.fmt(f),
            Self::Done(values) => f.debug_tuple("Done").field(values).finish(),
        }
    }
}

/// What one task wrote.
#[derive(Clone)]
pub struct UpdateEvent<G: Graph> {
    node: G::Node,
    origin: Origin,
    update: <G::State as GraphState>::Update,
    is_repeat: bool,
}

impl<G: Graph> UpdateEvent<G> {
    /// The task's node.
    pub fn node(&self) -> G::Node {
        self.node
    }

    /// The task and its step.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The writes.
    pub fn update(&self) -> &<G::State as GraphState>::Update {
        &self.update
    }

    /// Whether the task finished in an earlier call, and is reported again because its step is
    /// being resumed.
    pub fn is_repeat(&self) -> bool {
        self.is_repeat
    }
}

impl<G: Graph<State: GraphState<Update: fmt::Debug>>> fmt::Debug for UpdateEvent<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UpdateEvent")
            .field("node", &self.node)
            .field("update", &self.update)
            .finish_non_exhaustive()
    }
}

/// A task began or ended.
#[derive(Clone, Debug)]
pub struct TaskEvent<G: Graph> {
    node: G::Node,
    origin: Origin,
    phase: TaskPhase,
}

impl<G: Graph> TaskEvent<G> {
    /// The task's node.
    pub fn node(&self) -> G::Node {
        self.node
    }

    /// The task and its step.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// What became of it.
    pub fn phase(&self) -> &TaskPhase {
        &self.phase
    }
}

/// The thread gained a checkpoint, which [`Thread::state_at`](crate::Thread::state_at) reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CheckpointEvent {
    id: u64,
    step: i64,
    source: Source,
}

impl CheckpointEvent {
    /// Its id.
    pub fn id(&self) -> CheckpointId {
        CheckpointId(self.id)
    }

    /// Its step.
    pub fn step(&self) -> i64 {
        self.step
    }

    /// What made it.
    pub fn source(&self) -> Source {
        self.source
    }
}

/// An event from inside a subgraph of `G`, at any depth.
#[derive(Clone)]
pub struct SubgraphEvent<G> {
    /// The subgraph tasks that the event happened under, outermost first.
    ancestors: Arc<[Origin]>,
    /// How many of `ancestors` lead to `G`.
    depth: usize,
    event: Arc<dyn GraphEvent>,
    graph: PhantomData<fn() -> G>,
}

impl<G: Graph> SubgraphEvent<G> {
    /// The subgraph nodes from the root graph to the graph that it happened in.
    pub fn path(&self) -> &NodePath {
        self.ancestors[self.ancestors.len() - 1].path()
    }

    /// The task of `G` that it happened under.
    pub fn origin(&self) -> &Origin {
        &self.ancestors[self.depth]
    }

    /// The event as one of the subgraph `slot`, if it happened there. One from further down is
    /// again an [`Event::Subgraph`].
    pub fn of<Child: Graph>(&self, slot: Slot<G, Child>) -> Option<Event<Child>> {
        if self.origin().path().nodes().next_back() != Some(slot.name) {
            return None;
        }
        Event::new(self.ancestors.clone(), self.depth + 1, self.event.clone())
    }

    /// The event as one of a `Child`, if it happened in one. This also finds a graph that a node or
    /// a tool runs with [`invoke_within`](crate::Runnable::invoke_within), which has no slot.
    /// It finds nothing for a [follower](crate::QueuedRun::follow), since types are not stored.
    pub fn of_graph<Child: Graph>(&self) -> Option<Event<Child>> {
        if self.origin().0.subgraph != Some(TypeId::of::<Child>()) {
            return None;
        }
        Event::new(self.ancestors.clone(), self.depth + 1, self.event.clone())
    }
}

impl<G: Graph> fmt::Debug for SubgraphEvent<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SubgraphEvent")
            .field("path", self.path())
            .finish_non_exhaustive()
    }
}

/// A join that was still waiting when its graph ended.
#[derive(Clone, Debug)]
pub struct UnfilledJoin(StoredJoin);

impl UnfilledJoin {
    /// The node that did not run.
    pub fn target(&self) -> &str {
        &self.0.target
    }

    /// The sources that reached the join.
    pub fn arrived(&self) -> impl Iterator<Item = &str> {
        self.0.arrived.iter().map(|node| &**node)
    }

    /// The sources that did not.
    pub fn missing(&self) -> impl Iterator<Item = &str> {
        self.0.missing.iter().map(|node| &**node)
    }
}
