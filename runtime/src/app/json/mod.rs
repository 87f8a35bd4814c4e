//! Any app with its types erased: input, state, events and context as JSON.
//!
//! This is for programs that serve graphs which they do not know, as `stategraph-server` does. The
//! state need not be `Serialize`.
//!
//! [`JsonApp`] queues, follows and cancels the runs of one graph, and reads and updates its
//! threads. [`Directory`] finds the threads and runs of all graphs in a database, and
//! [`Documents`](crate::documents::Documents) keeps a server's own records there.
//!
//! ```
//! use serde_json::json;
//! use stategraph::{json::{Call, JsonApp}, prelude::*};
//!
//! #[derive(GraphState, Clone, Default)]
//! struct Chat {
//!     #[reducer(add_messages)] messages: Vec<Message>,
//!     #[reducer(add)] turns: u32,
//! }
//!
//! fn reply(_: &Chat) -> ChatUpdate { Chat::update().messages(Message::assistant("Hello")) }
//! # graph! { Greeter<Chat> { nodes { reply } START -> reply -> END; } }
//!
//! # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
//! let app: JsonApp = Greeter::new().with_checkpointer(Memory::new()).with_name("greeter").json();
//! tokio::spawn(app.worker().run_until(std::future::pending::<()>()));
//!
//! let run = app.enqueue("a", Call::input(json!({"messages": "Hi", "turns": 1}))).await?;
//! let values = app.wait("a", &run).await?.values;
//! assert_eq!((&values["messages"][1]["type"], &values["turns"]), (&json!("ai"), &json!(1)));
//! # Ok(()) }
//! ```
//!
//! # Values
//!
//! A state is an object of its stored fields, under their stored names. So is an update, in which a
//! reduced field has one plain value for its reducer: `{"turns": 1, "log": ["a"]}`.
//! `{"__overwrite__": value}` bypasses the reducer. Keys that are no field are dropped, and so are
//! those of a run's input that the graph's `#[inputs]` do not list, because clients mix in keys of
//! their own. A value that does not fit is
//! [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput), which names the field.
//!
//! Messages go out in [LangChain's form](crate::message::Message::to_langchain). They come in one
//! at a time or as a list, each as a text, a pair of role and content, or [an
//! object](crate::message::Message::from_json). `{"type": "remove", "id": ..}` removes one, and
//! with the id `__remove_all__` all.

mod app;
mod call;
mod directory;
mod dispatcher;
mod erased;
mod event;
mod following;
pub(super) mod input;
mod outline;
pub(super) mod output;
mod snapshot;
#[cfg(feature = "inspect")]
mod timeline;
mod typed;

#[cfg(feature = "inspect")]
pub use self::timeline::Timeline;
pub use self::{
    app::JsonApp,
    call::{Action, Call, Cancel, HistoryQuery, Resume, Target, Update},
    directory::Directory,
    event::{Event, Follow, Values},
    outline::{Edge, Node, Outline},
    snapshot::{Snapshot, Task},
};
