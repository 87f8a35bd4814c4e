//! The databases that threads and items are kept in.

// Which of these shared parts are used depends on the backends that are turned on.
#[cfg_attr(
    not(any(feature = "mongodb", feature = "mysql", feature = "postgres", feature = "redis", feature = "sqlite")),
    allow(dead_code)
)]
mod clock;
mod database;
mod memory;
mod memory_items;
#[cfg(feature = "mongodb")]
mod mongodb;
#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "redis")]
mod redis;
#[cfg_attr(
    not(any(feature = "mongodb", feature = "mysql", feature = "postgres", feature = "redis")),
    allow(dead_code, unused_imports)
)]
mod server;
#[cfg(any(feature = "mysql", feature = "postgres"))]
mod sql;
#[cfg(feature = "sqlite")]
mod sqlite;

#[cfg(feature = "mongodb")]
pub use self::mongodb::MongoDb;
#[cfg(feature = "mysql")]
pub use self::mysql::MySql;
#[cfg(feature = "postgres")]
pub use self::postgres::Postgres;
#[cfg(feature = "redis")]
pub use self::redis::Redis;
#[cfg(feature = "sqlite")]
pub use self::sqlite::{Sqlite, SqliteOptions};
pub use self::{database::Database, memory::Memory, server::ServerOptions};
