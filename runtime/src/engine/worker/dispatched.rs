//! Gives turns to the threads that an outside dispatcher names.

use std::{convert::Infallible, sync::Arc, time::Duration};

use tokio::{
    sync::{Semaphore, watch},
    time::{Instant, sleep},
};

use super::{
    runner::WorkerApp,
    turn::{AfterRun, Signals, Turn, Verdict},
};
use crate::{
    engine::call::Control,
    error::Error,
    storage::{catalog::tags, checkpoint::ThreadId},
    util::signal::{Listener, Topic},
};

/// For so long a thread is given further turns, and short waits are spent here. After that it goes
/// back to the dispatcher, so that other threads get their turn.
const SLICE: Duration = Duration::from_secs(1);
/// The longest pause within a slice, and so how late a new run is seen there.
const PAUSE: Duration = Duration::from_millis(100);
/// When to look again at a thread that another call holds.
const HELD: Duration = Duration::from_secs(2);
/// The same for a thread whose last call is another graph's.
const NOT_OURS: Duration = Duration::from_secs(30);

/// How far a worker's shutdown has got. The channel closes when the worker is dropped.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum WorkerPhase {
    Working,
    HandingOver,
    Cancelling,
}

type Running = watch::Sender<Vec<(ThreadId, Arc<Signals>)>>;

/// One app of a worker.
pub(crate) struct Dispatched {
    pub(crate) runner: Arc<dyn WorkerApp>,
    /// One for each thread that may run at once. The worker's apps share them.
    pub(crate) slots: Arc<Semaphore>,
    pub(crate) after_run: Option<Arc<AfterRun>>,
    pub(crate) phase: watch::Receiver<WorkerPhase>,
    pub(crate) running: Running,
}

/// Takes a turn off the list of those that are running, however it ends.
struct Listed<'a> {
    running: &'a Running,
    signals: Arc<Signals>,
}

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        self.running.send_modify(|turns| {
            turns.retain(|(_, signals)| !Arc::ptr_eq(signals, &self.signals));
        });
    }
}

impl Dispatched {
    /// Does what is due on the thread, and returns how long it is until more will be.
    pub(crate) async fn advance(&self, thread: &ThreadId) -> Result<Option<Duration>, Error> {
        let _slot = tokio::select! {
            slot = self.slots.acquire() => slot,
            () = self.stopping() => return Ok(Some(Duration::ZERO)),
        };
        let slice_end = Instant::now() + SLICE;
        while !self.is_stopping() {
            let (wait, wait_beyond_slice) = match self.take_turn(thread).await? {
                // Only the next turn can tell whether the run has left a timer.
                Verdict::Done => continue,
                Verdict::Again => (Duration::ZERO, Duration::ZERO),
                Verdict::Wait => (PAUSE, HELD),
                Verdict::NotOurs => return Ok(Some(NOT_OURS)),
                Verdict::Rest { until_ms: None } => return Ok(None),
                Verdict::Rest {
                    until_ms: Some(until_ms),
                } => {
                    let now_ms = self.runner.catalog().clock.now_ms();
                    let wait = Duration::from_millis(until_ms.saturating_sub(now_ms));
                    (wait, wait)
                }
            };
            if wait >= slice_end.saturating_duration_since(Instant::now()) {
                return Ok(Some(wait_beyond_slice));
            }
            sleep(wait.min(PAUSE)).await;
        }
        Ok(Some(Duration::ZERO))
    }

    async fn take_turn(&self, thread: &ThreadId) -> Result<Verdict, Error> {
        let signals = Arc::new(Signals {
            after_run: self.after_run.clone(),
            ..Signals::default()
        });
        self.running
            .send_modify(|turns| turns.push((thread.clone(), signals.clone())));
        let listed = Listed {
            running: &self.running,
            signals,
        };
        tokio::select! {
            verdict = Box::pin(Turn::take(&*self.runner, thread, &listed.signals)) => verdict,
            () = self.pass_on_shutdown(&listed.signals.control) => Ok(Verdict::Again),
        }
    }

    /// Ends when the worker is dropped.
    async fn pass_on_shutdown(&self, control: &Control) {
        let mut phases = self.phase.clone();
        loop {
            let phase = *phases.borrow_and_update();
            if phase >= WorkerPhase::HandingOver {
                control.hand_over();
            }
            if phase == WorkerPhase::Cancelling {
                control.cancel();
            }
            if phases.changed().await.is_err() {
                return;
            }
        }
    }

    fn is_stopping(&self) -> bool {
        let is_dropped = self.phase.has_changed().is_err();
        is_dropped || *self.phase.borrow() != WorkerPhase::Working || self.runner.is_stopping()
    }

    pub(crate) async fn stopping(&self) {
        let mut phases = self.phase.clone();
        _ = phases
            .wait_for(|phase| *phase != WorkerPhase::Working)
            .await;
    }

    pub(crate) async fn until_turns_end(&self) {
        _ = self.running.subscribe().wait_for(Vec::is_empty).await;
    }

    /// Tells the running turns of cancellations. A dispatcher cannot reach into a turn quickly, so
    /// they are read from the database, and only while there is a turn.
    pub(crate) async fn pass_on_cancellations(&self, poll_interval: Duration) -> Infallible {
        let catalog = self.runner.catalog();
        let mut news = Listener::new(Topic::WORK);
        loop {
            news.wait(poll_interval).await;
            if self.running.borrow().is_empty() {
                continue;
            }
            // A database that fails is reported by the turns.
            let rows = catalog.cancellations().await.unwrap_or_default();
            for (thread, _) in rows.iter().flat_map(|row| tags::split_key(&row.key)) {
                let running = self.running.borrow();
                for (_, signals) in running.iter().filter(|(of, _)| *of == thread) {
                    signals.on_cancel.notify_one();
                }
            }
        }
    }
}
