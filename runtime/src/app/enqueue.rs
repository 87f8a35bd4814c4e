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
///
/// # What is stored
///
/// The run has the call's metadata, limits, durability and breakpoints. It treats
/// `Durability::Exit` as `Sync`, because its thread must show that it has begun.
///
/// An answer is checked against its question before it is stored. A second answer to that question
/// fails with `ErrorKind::UnknownQuestion`.
///
/// A thread holds 1,000 unfinished runs [by default](crate::App::with_max_queued_runs), and one
/// more fails with `ErrorKind::QueueFull`. A run with its input may take [15
/// MiB](crate::limits::MAX_QUEUED_BYTES).
///
/// # Order
///
/// When its turn comes, a run does what the direct call would do then. A direct call waits only for
/// a run that is running, and not for those that are queued.
///
/// [`when_busy`](crate::ThreadRun::when_busy) says what this run does about the runs ahead of it.
/// That takes effect at once, even if this run has a delay. Earlier runs whose delay is not over do
/// not count as ahead.
///
/// - `Wait` waits for as long as it takes, whatever its duration says.
/// - `Refuse` stores nothing, and fails with `ErrorKind::Busy`.
/// - `TakeOver` cancels them, and goes on from the steps that they finished.
/// - `RollBack` rolls them back, and goes on from where the thread stood before them. A direct call
///   that is ahead is only stopped.
///
/// # Cost
///
/// A queued call makes two more writes to the database than a direct call, and one more if the app
/// has a name. A direct call makes one more for a name, and one more for a call id.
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
    ///
    /// Events are stored in batches 50 ms apart, the first after 5 ms. A run that keeps events
    /// always uses `Durability::Sync`.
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
