//! Resumes the threads whose runner died.

use std::{fmt, panic::resume_unwind};

use tokio::task::JoinSet;

use super::{App, Supplies, Thread, ThreadList, ThreadRun, lazy_call::CallFuture};
use crate::{
    engine::{
        call::CallSettings,
        graph::Graph,
        thread::{Action, busy::WhenBusy},
    },
    error::{Error, ErrorKind},
    limits::DEFAULT_MAX_CONCURRENT_THREADS,
    storage::{
        checkpoint::{Status, ThreadId},
        listing::{ListPages, Listed},
        upkeep::Report,
    },
    util::future::BoxFuture,
};

impl<G: Graph, X: Clone> Thread<G, X> {
    /// Resumes the thread only if its runner died, so that of several workers who try, one runs it.
    ///
    /// For the others the run fails with [`ErrorKind::Busy`] or
    /// [`ErrorKind::NotAbandoned`], and changes nothing.
    ///
    /// It has the metadata, limits, durability and breakpoints of the call that died, unless it is
    /// given its own. Like [`resume`](Self::resume), it pauses at any breakpoint that the runner is not known to
    /// have passed. If [too many](App::with_max_recoveries) recoveries have died at this place, it
    /// leaves the thread failed.
    pub fn recover(&self) -> ThreadRun<G, X> {
        self.act(Action::Recover).when_busy(WhenBusy::Refuse)
    }
}

impl<G: Graph, X: Clone> App<G, X> {
    /// Does [`Thread::recover`] to each [abandoned](Status::Abandoned) thread of the app.
    /// Any number of workers may do so at once. Once the app's [control](Self::with_control) has
    /// signalled, it starts no more.
    ///
    /// A run that fails leaves its thread `Failed`, which recovery does not try again. To give each
    /// thread its own context or options, or to see its outcome, list the abandoned threads and
    /// call [`Thread::recover`] on each.
    ///
    /// ```
    /// # use stategraph::prelude::*;
    /// # fn reply(_: &MessagesState) -> MessagesStateUpdate { MessagesState::update() }
    /// # graph! { Chat<MessagesState> { nodes { reply } START -> reply -> END; } }
    /// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
    /// # let app = Chat::new().with_checkpointer(Memory::new());
    /// let report = app.recover().max_concurrent_threads(8).await?;
    /// assert!(report.errors().is_empty(), "{report}");
    /// # Ok(()) }
    /// ```
    ///
    /// # After a shutdown
    ///
    /// New input would drop the rest of a run that was [handed over](crate::Control::hand_over). So
    /// the thread counts as busy for new input until it is recovered, or for one
    /// [lease](Self::with_lease) if nobody recovers it. Call this more often than that.
    ///
    /// A second after the `cancel` that follows a hand-over, a stream that nobody reads loses its
    /// thread as in a crash. The thread is then abandoned with no stop reason, and the stream ends
    /// with `ErrorKind::TakenOver`. Under `Durability::Exit` such a stream has stored nothing, so
    /// it keeps the thread. Read it to its end, or its call is lost with the process.
    ///
    /// # A node that kills its process
    ///
    /// When a process dies, that counts against the [limit](Self::with_max_recoveries) of every
    /// thread that it was recovering. An app therefore makes last tries one at a time, so that one
    /// thread's last try does not end another's. A thread that stores something new before each
    /// death is never stopped, and can use up the tries of slower threads beside it.
    pub fn recover(&self) -> Recovery
    where
        X: Supplies<G::Context> + Send + Sync + 'static,
    {
        let app = self.clone();
        let recover_thread: Box<RecoverThread> = Box::new(move |id| {
            let run = app.thread(id).recover().select(|_| ());
            let settings = app.core.settings.clone();
            Box::pin(async move {
                match run.await {
                    Ok(_) => Ok(true),
                    // The thread is left to the next worker, as the shutdown meant.
                    Err(error)
                        if error.kind() == ErrorKind::Cancelled
                            && settings.is_cancelled_for_hand_over() =>
                    {
                        Ok(false)
                    }
                    Err(error) => Err(error),
                }
            })
        });
        Recovery {
            abandoned: self.threads().status(Status::Abandoned),
            recover_thread,
            settings: self.core.settings.clone(),
            max_concurrent: DEFAULT_MAX_CONCURRENT_THREADS,
        }
    }
}

/// Recovers one thread. It hides the graph's type from [`Recovery`]. Its `true` makes the report
/// count the thread as changed.
type RecoverThread = dyn Fn(&ThreadId) -> CallFuture<bool> + Send + Sync;

/// From [`App::recover`]. Await it for the report, which comes when all runs have finished, paused
/// or failed. It fails only if the threads cannot be listed. If it is dropped, the runs that it has
/// started go on.
#[must_use = "a recovery does nothing until it is awaited"]
pub struct Recovery {
    abandoned: ThreadList,
    recover_thread: Box<RecoverThread>,
    settings: CallSettings,
    max_concurrent: usize,
}

impl Recovery {
    /// Runs at most this many threads at a time, and at least one. The default is
    /// [`DEFAULT_MAX_CONCURRENT_THREADS`].
    pub fn max_concurrent_threads(mut self, threads: usize) -> Self {
        self.max_concurrent = threads.max(1);
        self
    }

    async fn start_all(&self, runs: &mut RecoveryRuns) -> Result<(), Error> {
        let mut pages = ListPages::new(&self.abandoned.catalog, &self.abandoned.query)?;
        while let Some(page) = pages.next().await? {
            for Listed { thread, head, .. } in page {
                if let Err(damaged) = head {
                    runs.report.count(Err(damaged));
                    continue;
                }
                runs.wait_until_at_most(self.max_concurrent - 1).await;
                // A worker that is going down must leave abandoned threads to the others.
                if self.settings.has_signal() {
                    return Ok(());
                }
                let run = (self.recover_thread)(&thread);
                runs.running.spawn(async move {
                    run.await.map_err(|error| error.on_thread(thread.as_str()))
                });
            }
        }
        Ok(())
    }
}

impl IntoFuture for Recovery {
    type Output = Result<Report, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let mut runs = RecoveryRuns::default();
            let listed = self.start_all(&mut runs).await;
            // The runs that have started are awaited even if the listing failed.
            runs.wait_until_at_most(0).await;
            listed?;
            Ok(std::mem::take(&mut runs.report))
        })
    }
}

impl fmt::Debug for Recovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recovery")
            .field("max_concurrent_threads", &self.max_concurrent)
            .finish_non_exhaustive()
    }
}

/// The spawned runs of one recovery, and the report on those that have ended.
#[derive(Default)]
struct RecoveryRuns {
    running: JoinSet<Result<bool, Error>>,
    report: Report,
}

impl RecoveryRuns {
    /// Waits until at most `limit` runs are left, and counts those that end in the report.
    async fn wait_until_at_most(&mut self, limit: usize) {
        while self.running.len() > limit
            && let Some(joined) = self.running.join_next().await
        {
            match joined {
                Ok(result) => self.report.count(result),
                Err(stopped) if stopped.is_panic() => resume_unwind(stopped.into_panic()),
                // The runtime is shutting down.
                Err(_) => {}
            }
        }
    }
}

impl Drop for RecoveryRuns {
    /// Lets the runs go on. A `JoinSet` would abort them, which would leave their threads paused
    /// and not abandoned, so no later recovery would find them.
    fn drop(&mut self) {
        self.running.detach_all();
    }
}
