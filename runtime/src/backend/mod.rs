//! The databases that threads and items are kept in.

mod memory;
mod memory_items;
#[cfg(feature = "sqlite")]
mod sqlite;

pub use self::memory::Memory;
#[cfg(feature = "sqlite")]
pub use self::sqlite::{Sqlite, SqliteOptions};
