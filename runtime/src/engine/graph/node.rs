//! Nodes that are values.

use std::sync::Arc;

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    engine::ctx::Ctx,
    error::NodeError,
    state::{GraphState, output::NodeOutput},
};

/// A node that holds data, such as a client. Declare it as `name: Type` and pass it to the graph's
/// `new`.
///
/// `C` is the context that it needs: none, the graph's, or a part that the graph's
/// [`Provides`](crate::Provides).
///
/// ```
/// use stategraph::prelude::*;
///
/// struct Greeter(&'static str);
///
/// impl Node<MessagesState> for Greeter {
///     type Output = MessagesStateUpdate;
///
///     async fn run(&self, _: &MessagesState, _: &Ctx) -> Result<Self::Output, NodeError> {
///         Ok(MessagesState::update().messages(Message::assistant(self.0)))
///     }
/// }
///
/// graph! {
///     Welcome<MessagesState> {
///         nodes { greet: Greeter }
///         START -> greet -> END;
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
/// let chat = Welcome::new(Greeter("Hello")).invoke(MessagesState::update()).await?;
/// assert_eq!(chat.messages[0].text(), "Hello");
/// # Ok(()) }
/// ```
pub trait Node<S: GraphState, C = ()>: Send + Sync + 'static {
    /// The update type, a [`writes!`](crate::writes) that narrows it, or a pair of either and a
    /// route.
    type Output: NodeOutput<S>;

    /// Runs the node once. Write it as an `async fn`.
    fn run(
        &self,
        state: &S,
        ctx: &Ctx<C>,
    ) -> impl Future<Output = Result<Self::Output, NodeError>> + Send;

    /// What a graph calls. A node that spawns work can share the state instead of copying it.
    #[doc(hidden)]
    fn run_shared(
        &self,
        state: &Arc<S>,
        ctx: &Ctx<C>,
    ) -> impl Future<Output = Result<Self::Output, NodeError>> + Send {
        self.run(state, ctx)
    }

    /// Lets the node reword a stand-in that new input is about to write for work that it gave up.
    /// That work was still waiting for its first answer, to a question of this name.
    #[doc(hidden)]
    fn revise_stand_in(_stand_in: &mut S::Update, _question: &str) {}

    /// Whether it runs each open tool call in a branch of its own, which an import has to know.
    #[doc(hidden)]
    fn __runs_tool_calls() -> bool {
        false
    }
}

/// A [`Node`] that is sent payloads, such as one that holds a client and fetches one page for each
/// task.
///
/// ```
/// use stategraph::{WorkerNode, prelude::*};
///
/// #[derive(GraphState, Clone, Default)]
/// struct Cart {
///     #[reducer(add)]
///     cents: u32,
/// }
///
/// struct Price(u32);
///
/// impl WorkerNode<Cart> for Price {
///     type Payload = u32;
///     type Output = CartUpdate;
///
///     async fn run(&self, _: &Cart, count: u32, _: &Ctx) -> Result<CartUpdate, NodeError> {
///         Ok(Cart::update().cents(count * self.0))
///     }
/// }
///
/// graph! {
///     Till<Cart> {
///         nodes { price: Price }
///         START -> price(each [1, 2]);
///         price -> END;
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
/// assert_eq!(Till::new(Price(50)).invoke(Cart::update()).await?.cents, 150);
/// # Ok(()) }
/// ```
pub trait WorkerNode<S: GraphState, C = ()>: Send + Sync + 'static {
    /// What each task is sent. It is stored until the task has run.
    type Payload: Clone + Serialize + DeserializeOwned + Send + Sync + 'static;

    /// As [`Node::Output`].
    type Output: NodeOutput<S>;

    /// Runs one task. Write it as an `async fn`.
    fn run(
        &self,
        state: &S,
        payload: Self::Payload,
        ctx: &Ctx<C>,
    ) -> impl Future<Output = Result<Self::Output, NodeError>> + Send;
}
