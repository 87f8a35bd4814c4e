//! Another program's SQL database, opened so that it cannot be changed.

use super::{
    database::{feature_for, sqlite_path},
    server::invalid_database,
    sqlite::read_only::ReadOnlySqlite,
};
use crate::error::Error;

/// The bytes of each column, with a number as its text. A null is `None`.
pub(crate) type Row = Vec<Option<Vec<u8>>>;

pub(crate) enum ReadOnly {
    Sqlite(ReadOnlySqlite),
    #[cfg(feature = "postgres")]
    Postgres(super::postgres::read_only::ReadOnlyPostgres),
}

impl ReadOnly {
    pub(crate) async fn open(url: &str) -> Result<Self, Error> {
        match feature_for(url)? {
            "sqlite" => ReadOnlySqlite::open(sqlite_path(url))
                .await
                .map(Self::Sqlite),
            #[cfg(feature = "postgres")]
            "postgres" => {
                super::postgres::read_only::ReadOnlyPostgres::new(url).map(Self::Postgres)
            }
            #[cfg(not(feature = "postgres"))]
            "postgres" => Err(invalid_database(
                "this source needs stategraph's feature `postgres`; turn it on in Cargo.toml",
            )),
            _ => Err(invalid_database(
                "the source must be a SQLite file or a `postgres://` URL",
            )),
        }
    }

    pub(crate) fn is_sqlite(&self) -> bool {
        matches!(self, Self::Sqlite(_))
    }

    /// Runs a query whose parameters are `$1`, `$2` and so on, in that order. On PostgreSQL each
    /// column must be a `text` or a `bytea`.
    pub(crate) async fn rows(&self, sql: &str, params: &[&str]) -> Result<Vec<Row>, Error> {
        match self {
            Self::Sqlite(db) => db.rows(sql, params).await,
            #[cfg(feature = "postgres")]
            Self::Postgres(db) => db.rows(sql, params).await,
        }
    }
}
