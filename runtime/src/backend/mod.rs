//! The databases that threads are kept in.

mod memory;
#[cfg(feature = "sqlite")]
mod sqlite;

pub use self::memory::Memory;
#[cfg(feature = "sqlite")]
pub use self::sqlite::{Sqlite, SqliteOptions};
