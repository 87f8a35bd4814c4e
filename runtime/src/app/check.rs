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
