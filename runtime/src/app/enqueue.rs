//! A call on its way into the queue.

use std::{
    fmt,
    time::{Duration, SystemTime},
};

use super::{QueuedRun, lazy_call::CallFuture, thread_ref::ThreadRef};
use crate::{
    engine::{event::StreamMode, graph::Graph, thread::enqueue::QueuedCall},
    error::Error,
    state::GraphState,
    util::{clock, future::BoxFuture},
};

/// From [`ThreadRun::enqueue`](crate::ThreadRun::enqueue). Await it for the run's handle. The run is
/// stored once that returns, and some [worker](crate::App::worker) carries it out after the thread's
/// earlier runs.
///
#[doc = super::example::post!()]
/// let app = Post::new().with_checkpointer(Memory::new());
/// let run = app.thread("a").invoke(Letter::update()).enqueue().await?;
///
/// tokio::spawn(app.worker().run_until(std::future::pending::<()>()));
/// assert_eq!(run.wait().await?.done()?.lines, ["draft", "sent"]);
/// # Ok(()) }
/// ```
///
/// If this fails with [`ErrorKind::Storage`](crate::ErrorKind::Storage) or is dropped, the run may
/// or may not be stored. With a [`call_id`](crate::ThreadRun::call_id) it is safe to queue it again.
#[must_use = "nothing is queued until this is awaited"]
pub struct Enqueue<G: Graph> {
    target: ThreadRef<G::State, G::Context>,
    call: Result<QueuedCall<G::State>, Error>,
}

impl<G: Graph> Enqueue<G> {
    pub(super) fn new(
        target: ThreadRef<G::State, G::Context>,
        call: Result<QueuedCall<G::State>, Error>,
    ) -> Self {
        Self { target, call }
    }

    fn edit(mut self, change: impl FnOnce(&mut QueuedCall<G::State>)) -> Self {
        if let Ok(call) = &mut self.call {
            change(call);
        }
        self
    }

    /// Lets the run begin only after `time`. Until then it holds up no other run.
    pub fn delay(self, time: Duration) -> Self {
        if time.is_zero() {
            return self.edit(|call| call.not_before_ms = 0);
        }
        let not_before_ms = self.target.core.threads.catalog.clock.ms_after(time);
        self.edit(|call| call.not_before_ms = not_before_ms)
    }

    /// As [`delay`](Self::delay), until a time of day.
    pub fn delay_until(self, time: SystemTime) -> Self {
        let now = clock::from_ms(self.target.core.threads.catalog.clock.now_ms());
        self.delay(time.duration_since(now).unwrap_or_default())
    }

    /// Stores the run's events of these modes for its [followers](QueuedRun::follow), for as long
    /// as the run is remembered. The root graph's values, updates and checkpoints need not be kept,
    /// because the thread's history gives them.
    pub fn keep_events(self, modes: StreamMode) -> Self {
        self.edit(|call| call.options.keep = modes.beyond_the_log().0)
    }
}

impl<G: Graph> IntoFuture for Enqueue<G> {
    type Output = Result<QueuedRun<G>, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let stored = store(&self.target, self.call);
        Box::pin(async { Ok(QueuedRun::new(self.target, stored.await?)) })
    }
}

/// The part that is not generic over the graph.
fn store<S: GraphState, C: Send + Sync + 'static>(
    target: &ThreadRef<S, C>,
    call: Result<QueuedCall<S>, Error>,
) -> CallFuture<String> {
    target.run(|core, id| async move { core.threads.enqueue(&id, call?).await })
}

impl<G: Graph> fmt::Debug for Enqueue<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Enqueue").field(&self.target.id).finish()
    }
}
