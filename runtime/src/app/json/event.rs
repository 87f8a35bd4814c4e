//! A run's events, with their values as JSON.

use std::{any::Any, fmt, sync::Arc};

use async_trait::async_trait;
use serde_json::{Map, Value};

use super::{output, snapshot::Snapshot};
use crate::{
    app::CheckpointId,
    engine::{
        batch::encode_update,
        event::{
            CustomEvent, MessageEvent, Origin, UsageEvent, kept::KeptGraphEvent, sink::QueuedEvent,
        },
        executor::event::{ExecutorEvent, TaskPhase},
        graph::wiring::Wiring,
    },
    error::Error,
    state::GraphState,
    storage::catalog::events::{EventId, KeptContent},
};

/// What a [`crate::stream::Event`] says. A subgraph's events are not wrapped, but have `ancestors`:
/// the tasks that lead from the root graph to theirs.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are described with their variants")]
pub enum Event {
    /// A graph's state at its start or after a step.
    #[non_exhaustive]
    Values {
        ancestors: Arc<[Origin]>,
        values: Values,
    },
    /// What the task at `origin` wrote.
    #[non_exhaustive]
    Update {
        ancestors: Arc<[Origin]>,
        origin: Origin,
        update: Map<String, Value>,
    },
    /// What became of the task at `origin`.
    #[non_exhaustive]
    Task {
        ancestors: Arc<[Origin]>,
        origin: Origin,
        phase: TaskPhase,
    },
    /// The thread has gained this checkpoint.
    Checkpoint(CheckpointId),
    /// A piece of a message.
    Message(MessageEvent),
    /// A value that a node emitted.
    Custom(CustomEvent),
    /// The tokens of one request to a model.
    Usage(UsageEvent),
    /// The run has finished or paused, and left the thread like this.
    End(Box<Snapshot>),
}

/// A state, which is turned into JSON only when that is asked for.
#[derive(Clone)]
pub struct Values(Arc<dyn Fn() -> Result<Map<String, Value>, Error> + Send + Sync>);

impl Values {
    /// The state's fields.
    ///
    /// # Errors
    /// If JSON cannot hold one, such as a map whose keys are lists.
    pub fn to_json(&self) -> Result<Map<String, Value>, Error> {
        (self.0)()
    }
}

/// The events of a stored run from its start, as a [`crate::stream::Follow`] has them.
pub struct Follow(pub(super) Box<dyn AnyFollower>);

#[async_trait]
pub(super) trait AnyFollower: Send {
    async fn next(&mut self) -> Option<Result<(EventId, Event), Error>>;

    fn is_live(&self) -> bool;
}

impl Follow {
    /// The next event. The last is [`Event::End`] or an error. If this future is dropped, the
    /// follower must be dropped too.
    pub async fn next(&mut self) -> Option<Result<(EventId, Event), Error>> {
        self.0.next().await
    }

    /// Whether the follower has caught up with the run. The events before that had happened before
    /// it came.
    pub fn is_live(&self) -> bool {
        self.0.is_live()
    }
}

impl Event {
    /// `S` is the state of the graph with this `wiring`.
    pub(super) fn of_queued<S: GraphState>(
        wiring: &'static Wiring,
        queued: QueuedEvent,
    ) -> Result<Option<Self>, Error> {
        let (ancestors, event): (_, Arc<dyn Any + Send + Sync>) = match queued {
            QueuedEvent::Custom(event) => return Ok(Some(Self::Custom(event))),
            QueuedEvent::Message(event) => return Ok(Some(Self::Message(event))),
            QueuedEvent::Usage(event) => return Ok(Some(Self::Usage(event))),
            QueuedEvent::Withheld(_) | QueuedEvent::Flush(_) => return Ok(None),
            QueuedEvent::Graph(ancestors, event) => (ancestors, event),
        };
        if let Some(kept) = event.downcast_ref() {
            return Self::of_kept(wiring, ancestors, kept);
        }
        Ok(match event.downcast_ref::<ExecutorEvent<S>>() {
            Some(ExecutorEvent::Values(state)) => {
                let state = state.clone();
                let values = Values(Arc::new(move || output::values(&*state)));
                Some(Self::Values { ancestors, values })
            }
            Some(ExecutorEvent::Update { origin, update, .. }) => Some(Self::Update {
                ancestors,
                origin: origin.clone(),
                update: output::update(Some(S::SCHEMA), &encode_update::<S>(update)?)?,
            }),
            Some(ExecutorEvent::Checkpoint { id, .. }) => Some(Self::Checkpoint(CheckpointId(*id))),
            _ => None,
        })
    }

    fn of_kept(
        root: &'static Wiring,
        ancestors: Arc<[Origin]>,
        kept: &KeptGraphEvent,
    ) -> Result<Option<Self>, Error> {
        let wiring = ancestors.last().map_or(Some(root), |last| {
            last.path().nodes().try_fold(root, |wiring, node| {
                wiring.subgraph(wiring.topology.find(node)?)
            })
        });
        let schema = wiring.map(|wiring| wiring.schema);
        Ok(match (&kept.content, kept.origin.clone()) {
            (KeptContent::State { values }, _) => {
                let stored = values.clone();
                let values = Values(Arc::new(move || output::stored_values(schema, &stored)));
                Some(Self::Values { ancestors, values })
            }
            (KeptContent::Updated { update, .. }, Some(origin)) => Some(Self::Update {
                ancestors,
                origin,
                update: output::update(schema, update)?,
            }),
            (KeptContent::Task { phase }, Some(origin)) => Some(Self::Task {
                ancestors,
                origin,
                phase: TaskPhase::of_stored(phase),
            }),
            _ => None,
        })
    }
}

impl fmt::Debug for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Values").field(&self.to_json()).finish()
    }
}

impl fmt::Debug for Follow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Follow").finish_non_exhaustive()
    }
}
