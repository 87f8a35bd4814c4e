//! The check of all stored threads against a graph.

use std::{fmt, marker::PhantomData};

use super::App;
use crate::{
    engine::{graph::Graph, thread::Threads},
    error::Error,
    state::GraphState,
    storage::upkeep::Report,
    util::future::BoxFuture,
};

impl<G: Graph, X> App<G, X> {
    /// Loads each of the app's [threads](Self::threads) as a resume with this graph would, and reports those
    /// that fail. It writes nothing, claims nothing and runs no node, so a new version of a program
    /// can run it while the old one still serves.
    ///
    /// A check that has [visited](Report::visited) no thread proves nothing, and a wrong
    /// [name](Self::with_name) causes that. An app without a name takes every thread in the
    /// checkpointer for its own.
    ///
    /// It checks where each thread stands, paused subgraphs included, and holds one thread in
    /// memory at a time. It does not check past checkpoints or queued input, and the old program
    /// may move a thread on after its check. [`ThreadCheck`] says how a thread is fitted to a
    /// changed graph.
    ///
    /// ```
    /// use stategraph::prelude::*;
    ///
    /// fn step(_: &MessagesState) {}
    ///
    /// graph! { Old<MessagesState> { nodes { review = step } START -> review -> END; } }
    /// graph! { New<MessagesState> { nodes { approve = step } START -> approve -> END; } }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
    /// let memory = Memory::new();
    /// let old = Old::new().with_checkpointer(memory.clone());
    /// let old = old.with_interrupt_before(OldNode::Review);
    /// assert!(old.thread("a").invoke(MessagesState::update()).await?.paused().is_some());
    ///
    /// let report = New::new().with_checkpointer(memory).check_threads().await?;
    /// assert_eq!(report.errors()[0].thread_id(), Some("a"));
    /// assert!(report.to_string().contains("#[alias(review)]"));
    /// # Ok(()) }
    /// ```
    pub fn check_threads(&self) -> ThreadCheck<G::State> {
        ThreadCheck {
            threads: self.core.threads.clone(),
            after: None,
            max_errors: usize::MAX,
            state: PhantomData,
        }
    }
}

/// From [`App::check_threads`]. Await it for the report, which has the first error of each thread
/// that fails, in byte order of id. Only a failure of the database itself ends it.
///
/// The rest of this page says what loading does with a thread that an earlier graph stored. The
/// derive `GraphState` has the rules for a changed state.
///
/// # Renamed nodes
///
/// With `#[alias(old)]`, a node keeps its due and sent tasks, its place in joins, its questions and
/// their ids, its finished writes and routes, its `once` results and its idempotency keys. History
/// shows the new name, and the node enum deserializes from the old one.
///
/// # Removed nodes
///
/// With `#[removed(old -> next)]`, the removed node takes its step and does nothing. Its successor
/// then runs once: when an edge triggers it, and at the latest when nothing else is due, before the
/// deferred nodes. `Snapshot::next` shows the successor.
///
/// - A due, sent or deferred task of the node, or a stored route to it, leads to the successor. A
///   payload is dropped.
/// - The writes of a finished task apply. If the task returned a route to other nodes, that route
///   is followed in place of the successor.
/// - An open question is no longer pending, and the next call lists it in
///   `Outcome::dropped_questions`. The thread goes on only when something resumes it.
/// - In a round of tool calls, the finished calls keep their results, and the others get an error
///   result.
/// - `once` results, answers and an unfinished subgraph's writes are dropped with the task.
///
/// The other tasks of the step keep their ids, and so their idempotency keys. Past checkpoints can
/// be read without a declaration: their snapshots leave out the tasks of nodes that are gone.
///
/// # Joins
///
/// These rules are for a join that only some of its sources have reached.
///
/// - If it lost a source or its target, and the graph joins the remaining sources into the target
///   or its successor, the thread waits at that join. The sources that have arrived still count.
/// - If it lost a node and the graph has no such join, its target runs once, like a successor.
/// - If it has other sources and lost no node, the thread fails with `ErrorKind::GraphChanged`.
///
/// # Other stored values
///
/// Loading checks the type of a payload, and of the value of a subgraph's `END`. If the new type
/// cannot read the old value, give the node a new name and declare the old one removed. Do the same
/// if a node gains or loses a payload or an `#[input]`, stops being a subgraph, or starts or stops
/// returning its route.
///
/// Loading checks a question and its answer if the app has [`with_question`](App::with_question)
/// for it. Otherwise a mismatch is found when the question is parsed or answered.
///
/// Only a running node can check the result of a `once`, or the inside of an `invoke_within`.
/// Declare changes to the latter on the called graph. A mismatch that a node finds fails the call
/// and leaves the thread `Failed`, with all that it had. No `#[on_error]` handler or tool result
/// absorbs that error, even if the node rewords it.
#[must_use = "a check does nothing until it is awaited"]
pub struct ThreadCheck<S: GraphState> {
    threads: Threads,
    after: Option<String>,
    max_errors: usize,
    state: PhantomData<fn() -> S>,
}

impl<S: GraphState> ThreadCheck<S> {
    /// Stops once this many threads have failed.
    pub fn max_errors(mut self, threads: usize) -> Self {
        self.max_errors = threads.max(1);
        self
    }

    /// Only the threads whose id comes after this one. Pass the thread id of a report's last error
    /// to go on from there.
    pub fn after(mut self, id: impl AsRef<str>) -> Self {
        self.after = Some(id.as_ref().to_owned()).filter(|id| !id.is_empty());
        self
    }
}

impl<S: GraphState> IntoFuture for ThreadCheck<S> {
    type Output = Result<Report, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { self.threads.check::<S>(self.after, self.max_errors).await })
    }
}

impl<S: GraphState> fmt::Debug for ThreadCheck<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadCheck")
            .field("after", &self.after)
            .field("max_errors", &self.max_errors)
            .finish_non_exhaustive()
    }
}
