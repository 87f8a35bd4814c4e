//! What can be done with a graph that has no checkpointer.

use std::sync::Arc;

use super::{
    App, Configured, HasContext, NoContext, Run, Thread, Values,
    advice::{HasCheckpointer, IsContext, needs_checkpointer},
};
use crate::{
    devtools::diagram::Diagram,
    engine::{
        ctx::Ctx,
        executor::{Erased, subgraph::visit_called},
        graph::Graph,
    },
    error::NodeError,
    state::Input,
    storage::{checkpoint::Checkpointer, store::StoreHandle},
    util::future::BoxFuture,
};

/// The methods of every graph. The prelude brings them into scope.
pub trait Runnable: Graph {
    /// A run that stores nothing. `input` is an update, messages or a whole state. Await it for
    /// the final state.
    ///
    #[doc = super::example::post!()]
    /// let input = Letter::update().lines("Dear Ada");
    /// let letter = Post::new().invoke(input).recursion_limit(10).await?;
    /// assert_eq!(letter.lines, ["Dear Ada", "draft", "sent"]);
    /// # Ok(()) }
    /// ```
    fn invoke<Kind>(&self, input: impl Input<Self::State, Kind>) -> Run<Self> {
        Run::new(self, input.into_input(), NoContext)
    }

    /// Runs the graph from inside a node, as a subgraph of that node's task. It shares the call's
    /// thread, limits and stream, so it can ask questions and is resumed where it stopped.
    ///
    /// When a node is resumed, its calls of this are matched to their stored progress by their
    /// order, so give concurrent calls a [`Ctx::branch`] each. If the graph needs less context than
    /// the node has, pass it [`Ctx::without_context`] or [`Ctx::part`].
    ///
    #[doc = super::example::post!()]
    /// async fn count_lines(
    ///     _: &MessagesState,
    ///     ctx: &Ctx,
    /// ) -> Result<MessagesStateUpdate, NodeError> {
    ///     let letter = Post::new().invoke_within(ctx, Letter::update()).await?;
    ///     let reply = Message::assistant(format!("{} lines", letter.lines.len()));
    ///     Ok(MessagesState::update().messages(reply))
    /// }
    /// # graph! { Outer<MessagesState> { nodes { count_lines } START -> count_lines -> END; } }
    /// # let chat = Outer::new().invoke(MessagesState::update()).await?;
    /// # assert_eq!(chat.messages[0].text(), "2 lines");
    /// # Ok(()) }
    /// ```
    fn invoke_within<Kind>(
        &self,
        ctx: &Ctx<impl IsContext<Self::Context>>,
        input: impl Input<Self::State, Kind>,
    ) -> BoxFuture<'static, Result<Values<Self::State>, NodeError>> {
        let program = Arc::new(Erased(self.clone()));
        let visit = visit_called(program, input.into_input(), IsContext::same(ctx).clone());
        Box::pin(async {
            visit
                .await
                .map(|visited| Values::after(visited.state, visited.usage))
        })
    }

    /// An app that keeps its threads in `checkpointer`. [`Thread`] has an example.
    #[must_use]
    fn with_checkpointer(self, checkpointer: impl Checkpointer) -> App<Self> {
        App::new(self, checkpointer, NoContext)
    }

    /// Supplies the context for every call that brings none.
    ///
    /// ```
    /// use stategraph::prelude::*;
    ///
    /// struct User(&'static str);
    ///
    /// fn greet(_: &MessagesState, ctx: &Ctx<User>) -> MessagesStateUpdate {
    ///     let greeting = format!("Hello, {}", ctx.context().0);
    ///     MessagesState::update().messages(Message::assistant(greeting))
    /// }
    ///
    /// graph! {
    ///     Welcome<MessagesState, User> {
    ///         nodes { greet }
    ///         START -> greet -> END;
    ///     }
    /// }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
    /// let chat = Welcome::new().with_context(User("Ada")).invoke(MessagesState::update()).await?;
    /// assert_eq!(chat.messages[0].text(), "Hello, Ada");
    /// # Ok(()) }
    /// ```
    #[must_use]
    fn with_context(self, context: Self::Context) -> Configured<Self, HasContext<Self::Context>> {
        Configured::new(self).with_context(context)
    }

    /// Gives nodes a memory across runs and threads, which they reach through [`Ctx::store`].
    #[must_use]
    fn with_store(self, store: impl Into<StoreHandle>) -> Configured<Self> {
        Configured::new(self).with_store(store)
    }

    /// The graph's wiring, to be written as Mermaid, DOT or SVG.
    fn diagram() -> Diagram {
        Diagram::of(Self::WIRING)
    }

    /// Forgets the results of the graph's `#[cache]` nodes.
    ///
    /// # What `#[cache]` keeps
    /// Results are kept in this process, and shared by the clones of one graph value. A result is
    /// not kept if it depends on the answer to a question, or if it came from the node's
    /// `#[on_error]` handler. The messages of a cached subgraph keep their ids, so reusing them in
    /// the same thread replaces the earlier ones.
    ///
    /// The cache holds a 128-bit digest of each key, made with a random secret. Expired results are
    /// dropped whenever any of the graph's cached nodes is due.
    ///
    /// **The default key leaves out the context, so one user can get another's result.** It also
    /// leaves out transient fields, the call's metadata, the thread's id and the store. If a node
    /// reads any of these, give it a key that holds what it reads:
    ///
    /// ```
    /// use stategraph::prelude::*;
    ///
    /// #[derive(GraphState, Clone, Default)]
    /// struct Search { query: String, found: String }
    ///
    /// struct User { id: u64 }
    ///
    /// fn find(search: &Search, ctx: &Ctx<User>) -> SearchUpdate {
    ///     Search::update().found(format!("{} of user {}", search.query, ctx.context().id))
    /// }
    ///
    /// fn user_and_query(search: &Search, ctx: &Ctx<User>) -> (u64, String) {
    ///     (ctx.context().id, search.query.clone())
    /// }
    ///
    /// graph! {
    ///     Finder<Search, User> {
    ///         nodes { #[cache(key = user_and_query)] find }
    ///         START -> find -> END;
    ///     }
    /// }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
    /// let finder = Finder::new();
    /// for id in [1, 2] {
    ///     let input = Search::update().query("orders");
    ///     let search = finder.invoke(input).context(User { id }).await?;
    ///     assert_eq!(search.found, format!("orders of user {id}"));
    /// }
    /// # Ok(()) }
    /// ```
    fn clear_cache(&self) {
        self.cache().clear();
    }

    needs_checkpointer!(Self);
}

impl<G: Graph> Runnable for G {}
