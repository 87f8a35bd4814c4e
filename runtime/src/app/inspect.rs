//! The inspector's entry point.

use super::Thread;
use crate::{
    devtools::inspect::page,
    engine::{graph::Graph, thread::unknown_thread},
    error::Error,
};

impl<G: Graph, X> Thread<G, X> {
    /// An HTML page that shows the thread's whole history: the path through the graph, each step's
    /// writes and the state after it, forks, subgraphs, errors and questions. It needs no other
    /// file and no network.
    ///
    /// The page contains all of the thread's data, so show it only to those who may read that.
    ///
    /// ```
    /// use stategraph::prelude::*;
    ///
    /// fn greet(_: &MessagesState) -> MessagesStateUpdate {
    ///     MessagesState::update().messages(Message::assistant("Hello"))
    /// }
    ///
    /// graph! {
    ///     Welcome<MessagesState> {
    ///         nodes { greet }
    ///         START -> greet -> END;
    ///     }
    /// }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
    /// let thread = Welcome::new().with_checkpointer(Memory::new()).thread("a");
    /// thread.invoke(MessagesState::update()).await?.done()?;
    /// let page = thread.inspect().await?; // write it to a file, or serve it
    /// assert!(page.starts_with("<!doctype html>") && page.contains("Hello"));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If the thread does not exist, the checkpointer fails or a record is damaged.
    pub async fn inspect(&self) -> Result<String, Error> {
        self.target
            .run(|core, id| async move {
                let mut reader = core.threads.timeline::<G::State>(id, G::WIRING);
                let reading = reader.read().await?.filter(|_| reader.has_found_steps());
                Ok(page(&reading.ok_or_else(unknown_thread)?))
            })
            .await
    }
}
