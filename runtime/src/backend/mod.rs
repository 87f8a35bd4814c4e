//! The databases that threads and items are kept in.
//!
//! Each backend implements `Checkpointer` and `Store`. `server` has what the backends that talk to
//! a server share (options, tasks, retries, wording of errors), and `sql` what PostgreSQL and MySQL
//! share.

#[cfg(any(
    feature = "mongodb",
    feature = "mysql",
    feature = "postgres",
    feature = "redis",
    feature = "sqlite"
))]
#[cfg_attr(
    not(feature = "cli"),
    allow(dead_code, reason = "no one backend needs all of it")
)]
mod convert;
mod database;
#[cfg(any(feature = "mysql", feature = "postgres", feature = "sqlite"))]
mod head_row;
mod memory;
#[cfg(feature = "mongodb")]
mod mongodb;
#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "from-langgraph")]
pub(crate) mod read_only;
#[cfg(feature = "redis")]
mod redis;
#[cfg(any(
    feature = "mongodb",
    feature = "mysql",
    feature = "postgres",
    feature = "sqlite"
))]
mod row_tables;
#[cfg_attr(
    not(any(
        feature = "mongodb",
        feature = "mysql",
        feature = "postgres",
        feature = "redis"
    )),
    allow(dead_code, unused_imports, unused_macros)
)]
mod server;
#[cfg(any(feature = "mysql", feature = "postgres"))]
mod sql;
#[cfg(feature = "sqlite")]
mod sqlite;

#[cfg(feature = "cli")]
pub(crate) use self::database::has_login;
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
