//! The databases that threads and items are kept in.

// Which of these shared parts are used depends on the backends that are turned on.
#[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
mod clock;
mod database;
mod memory;
mod memory_items;
#[allow(dead_code, unused_imports)]
mod server;
#[cfg(feature = "sqlite")]
mod sqlite;

#[cfg(feature = "sqlite")]
pub use self::sqlite::{Sqlite, SqliteOptions};
pub use self::{database::Database, memory::Memory, server::ServerOptions};
