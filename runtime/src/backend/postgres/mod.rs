//! Threads and items in PostgreSQL.
//!
//! No statement is named and no session has state, so a pooler in transaction mode may stand in
//! between.

mod driver;
mod items;
mod nearest;
mod query;
#[cfg(feature = "from-langgraph")]
pub(super) mod read_only;
mod rows;
mod schema;
mod threads;
mod tls;
mod vector_index;

use std::{fmt, sync::Arc};

use self::{driver::PgPool, vector_index::VectorIndex};
use super::{
    row_tables::RowTables,
    server::{ServerOptions, forward_to_backend, in_background},
};
use crate::{error::Error, util::future::BoxFuture};

/// Keeps threads, and the items of a [store](crate::storage::store), in a PostgreSQL database that
/// any number of workers may share. Clones share one pool of connections.
///
#[cfg_attr(live_doctests, doc = "```")]
#[cfg_attr(not(live_doctests), doc = "```no_run")]
/// use stategraph::prelude::*;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let url = "postgres://app:password@db.internal/app?sslrootcert=ca.pem";
/// # let url = &std::env::var("STATEGRAPH_POSTGRES_URL")?;
/// let database = Postgres::open(url).await?;
/// let billing = Postgres::options().prefix("billing").max_connections(4).open(url).await?;
///
/// let store = StoreHandle::new(database);
/// store.put(["users", "ada"], "drink", "tea").await?;
/// assert!(store.delete(["users", "ada"], "drink").await?);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Postgres {
    backend: Arc<PgBackend>,
}

forward_to_backend!(Postgres);

impl Postgres {
    /// Connects with the default options, and creates our tables where they are missing.
    ///
    /// Unless the URL has an `sslmode`, a server on another machine must offer TLS with a
    /// certificate for its name.
    ///
    /// # Errors
    /// [`InvalidDatabase`](crate::ErrorKind::InvalidDatabase) for a bad URL or prefix,
    /// [`NewerFormat`](crate::ErrorKind::NewerFormat) if a later release set the database up, and
    /// [`Storage`](crate::ErrorKind::Storage) if the server refuses or stays out of reach until the
    /// timeout.
    pub async fn open(url: &str) -> Result<Self, Error> {
        Self::options().open(url).await
    }

    /// The default options, to change and then open.
    pub fn options() -> ServerOptions<Self> {
        ServerOptions::new()
    }
}

impl ServerOptions<Postgres> {
    /// Searches by meaning through an approximate index of the embeddings that have this many
    /// `dimensions`, from 1 to 4,000. It needs pgvector 0.7 or later.
    ///
    /// A search among many items is then much faster, but may miss some of the closest and return
    /// the next closest in their place. Scores stay exact. So do searches among up to 1,000 items,
    /// and all searches of a `Postgres` that was opened without this option.
    ///
    /// [`setup`](Self::setup) builds the index, and so does `open` with
    /// [`auto_setup`](Self::auto_setup). They wait for that however long it takes, whatever the
    /// [`timeout`](Self::timeout). Other workers can read and write meanwhile.
    ///
    /// ```no_run
    /// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
    /// let options = stategraph::Postgres::options().vector_index(1536);
    /// let database = options.open("postgres://app:password@db.internal/app").await?;
    /// # Ok(()) }
    /// ```
    pub fn vector_index(mut self, dimensions: usize) -> Self {
        self.settings.vector_index = Some(dimensions);
        self
    }

    /// Connects to the database.
    ///
    /// # Errors
    /// As for [`Postgres::open`]. With [`vector_index`](Self::vector_index), also
    /// [`InvalidDatabase`](crate::ErrorKind::InvalidDatabase) if its dimensions are out of range,
    /// or pgvector is missing or too old.
    pub async fn open(self, url: &str) -> Result<Postgres, Error> {
        let url = url.trim();
        let pool = PgPool::new(url, self.checked()?)?;
        let backend = in_background(PgBackend::open(pool, url.to_owned())).await?;
        Ok(Postgres { backend })
    }

    /// Creates or migrates our tables, for workers that open without
    /// [`auto_setup`](Self::auto_setup).
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub async fn setup(self, url: &str) -> Result<(), Error> {
        self.auto_setup(true).open(url).await.map(drop)
    }
}

impl fmt::Debug for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Postgres")
            .field("place", &self.backend.pool.label)
            .field("prefix", &self.backend.pool.prefix())
            .field("pgvector", &self.backend.pgvector.is_some())
            .field("vector_index", &self.backend.pool.settings.vector_index)
            .finish()
    }
}

/// The connections, which only tasks of the background runtime use.
struct PgBackend {
    pool: PgPool,
    /// The quoted name of the schema that pgvector is in.
    pgvector: Option<String>,
    vector_index: Option<VectorIndex>,
    row_tables: RowTables,
}

impl PgBackend {
    fn open(pool: PgPool, url: String) -> BoxFuture<'static, Result<Arc<Self>, Error>> {
        Box::pin(async move {
            schema::prepare(&pool).await?;
            let pgvector = nearest::find_pgvector(&pool).await?;
            let vector_index = match pool.settings.vector_index {
                Some(dimensions) => Some(VectorIndex::open(&pool, &url, dimensions).await?),
                None => None,
            };
            let row_tables = RowTables::new(pool.settings.auto_setup);
            let db = Self {
                pool,
                pgvector,
                vector_index,
                row_tables,
            };
            db.row_tables.add_on_opening(db.require_row_tables()).await;
            Ok(Arc::new(db))
        })
    }
}
