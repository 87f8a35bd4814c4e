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
    /// The page contains all of the thread's data, in the clear even if the database is encrypted,
    /// so show it only to those who may read that.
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
    /// # Reading the page
    ///
    /// The page opens at the open question or the error if there is one, and otherwise at the last
    /// step. `#12` after its address opens it at the checkpoint with that id. The timeline indents
    /// a subgraph's steps under the step that ran it, and draws a line from each fork to its
    /// origin. A step that did not end is marked waiting, due, running, failed or dropped.
    ///
    /// | Key or click | Chooses |
    /// |---|---|
    /// | Up, Down, Page Up, Page Down, Home, End | Another step of the timeline |
    /// | Left | The step that this one followed, across a fork |
    /// | `/`, a text, Enter | The next step that has the text; with Shift, the previous one |
    /// | A node of the graph | The next step in which it ran |
    /// | A count in the header | The next open question, error or fork |
    ///
    /// # Serving it
    ///
    /// Nothing from a thread is parsed as HTML. A reply's Markdown is drawn, and its links lead
    /// only to `http`, `https` and `mailto`. An image's URL is shown and not fetched, while an
    /// inline PNG, JPEG, GIF or WebP is drawn. The page's content security policy forbids all
    /// requests and all other scripts. A server that sends a policy of its own must allow inline
    /// scripts and styles on this route, because a browser enforces both policies.
    ///
    /// # Size
    ///
    /// The page holds each step's writes once, so it grows with what was written. If each step adds
    /// a message of 100 bytes, it has 75 KB after one step, 0.44 MB after 1,000 and 3.8 MB after
    /// 10,000. A field whose reducer says `replay` is encoded once for each step that writes it, so
    /// a large one makes the page slow to make, though not large.
    ///
    /// # What it cannot know
    ///
    /// - Routers' choices are not stored, so an arm counts as taken if its target became due. If
    ///   two nodes of one step can both choose a target, both arrows are marked.
    /// - A subgraph stores only its writes. Inside it, a field with `add`, `min`, `max` or your own
    ///   reducer is shown as unknown once it is written. If the subgraph has a state type of its
    ///   own, the default values are missing. The root graph's state is complete.
    /// - Fields and nodes have the names under which they were stored, beside today's diagram. A
    ///   value is shown as unknown if it needs a reducer or a version of the state that the graph
    ///   no longer has.
    /// - Values are shown as JSON, so NaN and the infinities are `null`, and a map's keys are text.
    /// - `Durability::Exit` stores a whole call as one step, and a pruned thread begins at its
    ///   oldest remaining checkpoint.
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
