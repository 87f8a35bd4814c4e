//! A thread as JSON Lines: to read, to keep, or to move to another database. It takes none of the
//! thread's types.
//!
//! ```
//! # use stategraph::prelude::*;
//! use stategraph::transfer::{Export, Import};
//! # fn reply(_: &MessagesState) -> MessagesStateUpdate { MessagesState::update() }
//! # graph! { Chat<MessagesState> { nodes { reply } START -> reply -> END; } }
//! # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
//! # let old = Memory::new();
//! # let new = Memory::new();
//! # let app = Chat::new().with_checkpointer(old.clone());
//! # app.thread("user-a").invoke(MessagesState::update()).await?.done()?;
//!
//! let mut export = Export::open(old, "user-a").await?;
//! let mut text = String::new();
//! while let Some(page) = export.next_page().await? {
//!     text.push_str(&page);
//! }
//! Import::read(text)?.store(new.clone()).await?;
//! # assert_eq!(Chat::new().with_checkpointer(new).thread("user-a").history().await?.len(), 3);
//! # Ok(()) }
//! ```
//!
//! # What an import keeps
//!
//! - It keeps the history with its checkpoint ids and question ids, the status, and the time of the
//!   last write. A thread that was running arrives as `Paused`.
//! - It keeps the app's name, the thread's metadata, its timers, and its runs with their events. A
//!   run that was running arrives as cancelled. **A worker on the target database goes on with the
//!   queued runs and timers.**
//! - It keeps task ids and idempotency keys, so two copies that both go on share them for the rest
//!   of that run. For an independent copy, use `fork`.
//!
//! The items of a store are not part of a thread. An export through an encrypted checkpointer is
//! plain text.

mod check;
mod export;
mod import;
mod line;
pub(crate) mod printable;
pub(crate) mod value;
pub(crate) mod whole;

pub use self::{export::Export, import::Import};
