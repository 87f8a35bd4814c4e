//! The databases that threads and items are kept in.

// Which of these shared parts are used depends on the backends that are turned on.
#[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
mod clock;
mod database;
mod memory;
mod memory_items;
#[cfg(feature = "mongodb")]
mod mongodb;
#[cfg(feature = "redis")]
mod redis;
#[allow(dead_code, unused_imports)]
mod server;
#[cfg(feature = "sqlite")]
mod sqlite;

#[cfg(feature = "mongodb")]
pub use self::mongodb::MongoDb;
#[cfg(feature = "redis")]
pub use self::redis::Redis;
#[cfg(feature = "sqlite")]
pub use self::sqlite::{Sqlite, SqliteOptions};
pub use self::{database::Database, memory::Memory, server::ServerOptions};
