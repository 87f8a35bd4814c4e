//! The bounded queue from a run to its stream.

use std::{any::Any, cell::RefCell, sync::Arc};

use serde::Serialize;
use tokio::sync::{
    mpsc::{self, error::TrySendError},
    oneshot,
};

use super::{CustomEvent, MessageEvent, Origin, OriginData, StreamMode, UsageEvent};
use crate::{error::Error, limits::STREAM_BUFFER, storage::catalog::events::KeptContent};

pub(crate) enum QueuedEvent {
    Custom(CustomEvent),
    Message(MessageEvent),
    Usage(UsageEvent),
    /// The id of a message that is about to be written and is not for the stream.
    Withheld(String),
    /// An event of the executor, with the tasks that lead to its subgraph. The root graph's has
    /// none.
    Graph(Arc<[Origin]>, Arc<dyn GraphEvent>),
    /// Asks a worker to store the events that it keeps. The sender is dropped once it has.
    Flush(oneshot::Sender<()>),
}

/// What a run that keeps its events makes of one from the executor.
pub(crate) enum Keepable {
    /// The thread has gained the checkpoint with this id.
    Checkpoint(u64),
    Event(Option<Origin>, KeptContent),
    Nothing,
}

/// An executor's event, with the type of its state erased.
pub(crate) trait GraphEvent: Any + Send + Sync {
    /// If this event reports what a task has written, calls `each` with every reducer operation in
    /// it. The task's origin is left out if an earlier call ran it.
    fn each_op(&self, each: &mut dyn FnMut(Option<&Origin>, &dyn Any));

    /// The mode that a stream must have to get this event, or `None` if every stream gets it.
    fn mode(&self) -> Option<StreamMode>;

    /// `is_root` says that it is an event of the root graph, whose log gives most of them.
    fn keepable(&self, _is_root: bool) -> Result<Keepable, Error> {
        Ok(Keepable::Nothing)
    }
}

/// The sending end of a stream. A full queue makes senders wait, which is how a slow reader slows
/// its run.
#[derive(Clone)]
pub(crate) struct Sink {
    modes: StreamMode,
    queue: mpsc::Sender<QueuedEvent>,
}

impl Sink {
    pub(crate) fn new(modes: StreamMode) -> (Self, mpsc::Receiver<QueuedEvent>) {
        let (queue, reader) = mpsc::channel(STREAM_BUFFER);
        (Self { modes, queue }, reader)
    }

    pub(crate) fn wants(&self, modes: StreamMode) -> bool {
        self.modes.contains(modes)
    }

    pub(crate) fn without(self, modes: StreamMode) -> Self {
        Self {
            modes: self.modes.without(modes),
            ..self
        }
    }

    /// Gives the event back if there is no room for it now.
    pub(crate) fn try_send(&self, event: QueuedEvent) -> Result<(), QueuedEvent> {
        self.queue.try_send(event).map_err(TrySendError::into_inner)
    }

    pub(crate) async fn send(&self, event: QueuedEvent) {
        self.send_with(|| Some(event)).await;
    }

    /// Waits until the reader has dealt with all events so far.
    pub(crate) async fn flush(&self) {
        let (done, is_done) = oneshot::channel();
        self.send(QueuedEvent::Flush(done)).await;
        _ = is_done.await;
    }

    /// Takes the event only once there is room, so that it is not lost if this future is dropped.
    pub(crate) async fn send_with(&self, take: impl FnOnce() -> Option<QueuedEvent>) {
        let permit = self.queue.reserve().await;
        // Without a reader the run is being dropped too.
        if let (Ok(permit), Some(event)) = (permit, take()) {
            permit.send(event);
        }
    }
}

/// The sink as one task sees it. It is kept in a task-local, so that a model finds it without a
/// `Ctx`.
#[derive(Clone)]
pub(crate) struct Emitter {
    pub(crate) sink: Sink,
    pub(crate) origin: Origin,
}

tokio::task_local! {
    static CURRENT: RefCell<Option<Emitter>>;
}

impl Emitter {
    pub(crate) fn current() -> Option<Self> {
        let current = CURRENT.try_with(|current| current.borrow().clone());
        current.ok().flatten()
    }

    #[inline]
    pub(crate) fn current_origin() -> Option<Origin> {
        let origin = CURRENT.try_with(|current| Some(current.borrow().as_ref()?.origin.clone()));
        origin.ok().flatten()
    }

    /// Has the current emitter speak for another task of the same graph.
    #[inline]
    pub(crate) fn turn_to(origin: OriginData) {
        _ = CURRENT.try_with(|current| {
            if let Some(emitter) = &mut *current.borrow_mut() {
                // The reader has mostly dropped the last task's events by now.
                match Arc::get_mut(&mut emitter.origin.0) {
                    Some(unshared) => *unshared = origin,
                    None => emitter.origin = Origin(Arc::new(origin)),
                }
            }
        });
    }

    pub(crate) async fn emit_custom(self, value: impl Serialize + Send + Sync + 'static) {
        if self.sink.wants(StreamMode::CUSTOM) {
            let event = CustomEvent::new(self.origin, value);
            self.sink.send(QueuedEvent::Custom(event)).await;
        }
    }

    /// Makes `emitter` the current one while `work` runs.
    pub(crate) fn scope<F: Future>(
        emitter: Option<Self>,
        work: F,
    ) -> impl Future<Output = F::Output> {
        CURRENT.scope(RefCell::new(emitter), work)
    }
}
