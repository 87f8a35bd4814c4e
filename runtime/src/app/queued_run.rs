//! The handle of a stored run.

use std::fmt;

use super::{Follow, Outcome, lazy_call::CallFuture, thread_ref::ThreadRef};
use crate::{
    engine::{
        event::StreamMode,
        graph::Graph,
        thread::outcome::{CallOutcome, own_run},
    },
    error::Error,
    state::GraphState,
    storage::{
        catalog::run::RunStatus,
        runs::{cancel::cancel, list::RunInfo},
    },
};

/// A run that is stored, from [`ThreadRun::enqueue`](crate::ThreadRun::enqueue) or
/// [`Thread::run`](crate::Thread::run). The handle works in any process, and holds nothing of the
/// run, so dropping it or any of its futures stops nothing.
///
/// Each method fails with [`ErrorKind::UnknownRun`](crate::ErrorKind::UnknownRun) if the thread has
/// no such run, or no longer [remembers](crate::App::with_run_retention) it.
///
/// # Direct calls
///
/// A direct call with a [call id](crate::ThreadRun::call_id) is a run too. `Thread::run` finds it
/// at once, but lists have it only after it has slept or ended.
///
/// A direct call that repeats the id of a queued run waits for that run, for as long as its
/// `when_busy` allows. An id has 1 to 256 bytes, and pruning does not shorten the time for which it
/// is remembered.
///
/// # Cost of waiting
///
/// To wait for a run or follow it, a process reads the database. The pause between reads is an
/// eighth of the time that the run has been quiet, from 25 ms to a second. A process hears at once
/// of a run that it carries out itself.
pub struct QueuedRun<G: Graph> {
    target: ThreadRef<G::State, G::Context>,
    id: String,
}

impl<G: Graph> QueuedRun<G> {
    pub(super) fn new(target: ThreadRef<G::State, G::Context>, id: String) -> Self {
        Self { target, id }
    }

    /// The run's id within its thread: its [call id](crate::ThreadRun::call_id), or a random one.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The id of its thread.
    pub fn thread_id(&self) -> &str {
        &self.target.id
    }

    /// The run as it stands.
    ///
    /// # Errors
    /// If the run cannot be read.
    pub async fn info(&self) -> Result<RunInfo, Error> {
        info(&self.target, self.id.clone()).await
    }

    /// Where it stands.
    ///
    /// # Errors
    /// If the run cannot be read.
    pub async fn status(&self) -> Result<RunStatus, Error> {
        Ok(self.info().await?.status())
    }

    /// Waits until the run has ended, through any sleeps, and returns its outcome. That has the
    /// thread as the run left it, whatever has happened there since.
    ///
    /// # Errors
    /// The run's own, as [`RunInfo::error`] gives it, or one of reading.
    pub async fn wait(&self) -> Result<Outcome<G>, Error> {
        let outcome = wait(&self.target, self.id.clone()).await?;
        Outcome::new(self.target.id.clone(), outcome)
    }

    /// The run's events from its start, each with its number. [`Follow`] has an example.
    pub fn follow(&self, modes: StreamMode) -> Follow<G> {
        Follow::new(self.target.clone(), self.id.clone(), modes)
    }

    /// Ends the run, and returns the status that it has ended with. That is another than
    /// [`Cancelled`](RunStatus::Cancelled) if the run was faster.
    ///
    /// A run that has not begun never does. One that is running has its tasks dropped at their next
    /// `.await`. Its finished steps are kept, and a `resume` goes on from them.
    ///
    /// If the run has not stopped after two seconds, the thread is taken from it, and it can store
    /// nothing more. That happens if its process is dead or blocked, or if it is a direct call.
    ///
    /// # Errors
    /// If the checkpointer fails.
    pub async fn cancel(&self) -> Result<RunStatus, Error> {
        end(&self.target, self.id.clone(), false).await
    }

    /// [Cancels](Self::cancel) the run, and removes its input and its checkpoints, so that the thread
    /// is as it was before. What its nodes did outside the thread stays done. A run that has ended
    /// already is left as it is.
    ///
    /// # Errors
    /// If the checkpointer fails.
    pub async fn roll_back(&self) -> Result<RunStatus, Error> {
        end(&self.target, self.id.clone(), true).await
    }
}

// These are not generic over the graph.

fn info<S: GraphState, C: Send + Sync + 'static>(
    target: &ThreadRef<S, C>,
    run: String,
) -> CallFuture<RunInfo> {
    target.run(|core, id| async move {
        let run = own_run(&core.threads.catalog, &id, &run).await?;
        RunInfo::read(&core.threads.catalog, &id, &run).await
    })
}

fn wait<S: GraphState, C: Send + Sync + 'static>(
    target: &ThreadRef<S, C>,
    run: String,
) -> CallFuture<CallOutcome<S>> {
    target.run(|core, id| async move { core.threads.wait(&id, &run).await })
}

fn end<S: GraphState, C: Send + Sync + 'static>(
    target: &ThreadRef<S, C>,
    run: String,
    rolls_back: bool,
) -> CallFuture<RunStatus> {
    target.run(move |core, id| async move {
        own_run(&core.threads.catalog, &id, &run).await?;
        Ok(cancel(&core.threads.catalog, &id, &run, rolls_back)
            .await?
            .status())
    })
}

impl<G: Graph> Clone for QueuedRun<G> {
    fn clone(&self) -> Self {
        Self::new(self.target.clone(), self.id.clone())
    }
}

impl<G: Graph> fmt::Debug for QueuedRun<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("QueuedRun")
            .field("thread", &self.target.id)
            .field("id", &self.id)
            .finish()
    }
}
