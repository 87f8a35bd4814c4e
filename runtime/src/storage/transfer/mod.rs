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

mod check;
mod export;
mod import;
mod line;
pub(crate) mod printable;
pub(crate) mod value;
pub(crate) mod whole;

pub use self::{export::Export, import::Import};
