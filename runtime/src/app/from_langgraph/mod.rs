//! Imports the threads and the long-term memory of a LangGraph database.
//!
//! ```no_run
//! use stategraph::{from_langgraph::LangGraphDb, prelude::*};
//! # fn reply(_: &MessagesState) {}
//! # graph! { Chat<MessagesState> { nodes { reply } START -> reply -> END; } }
//!
//! # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
//! let ours = Sqlite::open("chat.db").await?;
//! let app = Chat::new().with_checkpointer(ours.clone());
//! let theirs = LangGraphDb::open("checkpoints.sqlite").await?;
//!
//! let threads = theirs.threads_into(&app, |thread| thread.id().starts_with("chat-"));
//! println!("{}", threads.rename_node("call_model", "reply").await?);
//! println!("{}", theirs.items_into(ours).await?);
//! # Ok(()) }
//! ```
//!
//! A thread arrives with its history and branches, and with all that its unfinished step has done.
//! No Python class is ever loaded: an object is read as the values that it was stored with.

mod agent;
mod approvals;
mod begun;
mod db;
mod diff;
mod due;
mod history;
mod items;
mod level;
mod mapping;
mod pass;
mod python;
mod report;
mod saved;
mod stamp;
mod standing;
mod tables;
mod task;
mod threads;
mod writes;

pub use self::{
    db::LangGraphDb,
    items::{ItemImport, SourceItem},
    report::{ImportReport, Problem},
    tables::SourceThread,
    threads::ThreadImport,
};
