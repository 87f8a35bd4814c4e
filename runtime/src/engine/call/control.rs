//! Stopping a run from outside.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use tokio::sync::Notify;

use crate::error::{Error, ErrorKind};

/// Stops the runs that were given it with [`Run::control`](crate::Run::control) or
/// [`App::with_control`](crate::App::with_control). Clones share the signal, which cannot be taken
/// back.
///
/// ```
/// use stategraph::prelude::*;
///
/// fn work(_: &MessagesState, ctx: &Ctx<Control>) {
///     ctx.context().stop(); // or from a signal handler
/// }
///
/// graph! {
///     Twice<MessagesState, Control> {
///         nodes { first = work, second = work }
///         START -> first -> second -> END;
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
/// let control = Control::new();
/// let app = Twice::new().with_context(control.clone()).with_checkpointer(Memory::new());
/// let thread = app.thread("a");
/// let pause = thread.invoke(MessagesState::update()).control(&control).await?.paused().unwrap();
/// assert_eq!((pause.reason(), pause.next()), (PauseReason::Stopped, &[TwiceNode::Second][..]));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Control(Arc<Signals>);

#[derive(Debug, Default)]
struct Signals {
    stopping: AtomicBool,
    handing_over: AtomicBool,
    cancelled: AtomicBool,
    on_cancel: Notify,
}

impl Control {
    /// A control that has signalled nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets the current step finish, and then pauses the run with
    /// [`PauseReason::Stopped`](crate::PauseReason::Stopped).
    pub fn stop(&self) {
        self.0.stopping.store(true, Ordering::Release);
    }

    /// For a graceful shutdown: lets the current step finish, and then pauses the run with
    /// [`PauseReason::HandedOver`](crate::PauseReason::HandedOver). Its thread reads as
    /// [abandoned](crate::Status::Abandoned) at once, so another worker's
    /// [`recover`](crate::App::recover) goes on with it.
    ///
    /// If a step takes too long, [`cancel`](Self::cancel) afterwards. The thread is still handed
    /// over, and the step's unfinished tasks run again. A [`stop`](Self::stop) on this control
    /// hands over too.
    pub fn hand_over(&self) {
        self.0.handing_over.store(true, Ordering::Release);
    }

    /// Drops the running tasks at their next `.await`, and fails the call with
    /// [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled). Finished tasks are kept, and the
    /// thread can be resumed.
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Ordering::Release);
        self.0.on_cancel.notify_waiters();
    }

    /// Whether [`stop`](Self::stop) was called.
    pub fn is_stopped(&self) -> bool {
        self.0.stopping.load(Ordering::Acquire)
    }

    /// Whether [`hand_over`](Self::hand_over) was called.
    pub fn is_handing_over(&self) -> bool {
        self.0.handing_over.load(Ordering::Acquire)
    }

    /// Whether [`cancel`](Self::cancel) was called.
    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Ordering::Acquire)
    }

    /// Waits until [`cancel`](Self::cancel) has been called.
    pub(crate) async fn cancelled(&self) {
        // The future is made before the flag is read, so a signal in between is not missed.
        let signal = self.0.on_cancel.notified();
        if !self.is_cancelled() {
            signal.await;
        }
    }
}

#[cold]
pub(super) fn cancelled() -> Error {
    Error::new(
        ErrorKind::Cancelled,
        "the run was cancelled; on a thread, `resume` goes on from its last checkpoint",
    )
}
