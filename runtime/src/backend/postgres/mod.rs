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
///
/// # Poolers
///
/// No statement is named and nothing is set on a session, so a pooler in transaction mode needs no
/// settings. A server or a pooler that is full, Supabase's included, is tried again until the
/// timeout, and the error then quotes its answer.
///
/// # Schema
///
/// `docs/format.md` describes the six tables. The functions `stategraph_swap` and
/// `stategraph_delete` commit to a thread and delete it, and `stategraph_write_row` and
/// `stategraph_find_rows` serve queued runs and metadata. Ids are `bytea`, so read them with
/// `encode(name, 'escape')`. Records and items are compressed with LZ4 where the server has it.
/// Migrations run in one transaction under an advisory lock, so any number of processes may start
/// at once.
///
/// A commit is one statement and one round trip. If it keeps the thread's status, it adds no index
/// entry for the thread's row. Several records of more than 16 MiB together take a transaction,
/// which locks that row only once they have arrived.
///
/// # Semantic search
///
/// Where pgvector is installed, the server ranks the items and sends only the best. Items, order
/// and scores are the same as without it: when pgvector's single precision cannot settle the order,
/// this process reads all the embeddings of the namespace.
///
/// The first `setup` creates the extension if it may. You can also run `CREATE EXTENSION vector`
/// later, in any schema, and each process uses it from its next `open`. The `Debug` output of a
/// `Postgres` says whether it uses pgvector.
#[derive(Clone)]
pub struct Postgres {
    backend: Arc<PgBackend>,
}

forward_to_backend!(Postgres);

impl Postgres {
    /// Connects with the default options, and creates our tables where they are missing.
    ///
    /// # URLs
    ///
    /// | URL | Meaning |
    /// |---|---|
    /// | `postgres://user:password@host:5432/database` | One server |
    /// | `postgres://user@a,b/database?target_session_attrs=read-write` | The primary of several |
    /// | `postgres:///database?host=/run/postgresql` | A Unix socket |
    /// | `postgres://user@host/database?schema=agents` | Tables in that schema, which must exist |
    ///
    /// `postgresql://` means the same as `postgres://`, and `currentSchema` the same as `schema`.
    /// Percent-encode `@ : / ? #` in a password, and `@` in an option.
    ///
    /// A pooler may refuse or drop the search path that `schema` asks for, and `open` then fails.
    /// Set it on the user instead, with `ALTER ROLE app SET search_path = agents`. That also saves
    /// a second login for each new connection.
    ///
    /// These options of libpq work: `application_name`, `fallback_application_name`, `options`,
    /// `connect_timeout`, `tcp_user_timeout`, `keepalives`, `keepalives_*`, `load_balance_hosts`,
    /// `channel_binding` and `sslnegotiation`. So do the options of other clients that
    /// [`Database`](crate::Database) lists. The `PG*` variables and `.pgpass` are not read.
    ///
    /// There is no GSSAPI, so `gssencmode=require` is refused. Its other values are ignored, as are
    /// `gsslib`, `gssdelegation`, `krbsrvname` and `sslcompression`. `sslsni` must be 1, and
    /// `ssl_min_protocol_version` at most `TLSv1.2`.
    ///
    /// # TLS
    ///
    /// | `sslmode` | Encrypts | Checks the certificate's |
    /// |---|---|---|
    /// | `verify-full`, the default | yes | authority and name |
    /// | `verify-ca` | yes | authority, which must be given |
    /// | `require` | yes | nothing |
    /// | `prefer` | if the server can | nothing |
    /// | `disable`, the default for `localhost`, loopback addresses and sockets | no | |
    ///
    /// `sslrootcert=FILE` trusts those authorities in place of the system's. Without an `sslmode`
    /// it means `verify-full`, and it makes `require` and `prefer` mean `verify-ca`.
    /// `sslcert=FILE&sslkey=FILE` gives a client certificate, whose key must have no passphrase.
    /// The files are PEM, and are read once, by `open`.
    ///
    /// The server's certificate must be X.509 version 3. To pass a check, it must not be an
    /// authority's own certificate, and its name must be a subject alternative name.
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
    /// Searches by meaning through an approximate index (HNSW) of the embeddings that have this
    /// many `dimensions`, from 1 to 4,000. It needs pgvector 0.7 or later. Prefer the latest, since
    /// 0.8.2 to 0.8.4 fix faults in building and vacuuming such indexes.
    ///
    /// A search among many items is then much faster, but may miss some of the closest and return
    /// the next closest in their place. So pages that you fetch with `offset` may overlap or leave
    /// a gap. A search never returns fewer items than the exact search, and its scores are exact.
    ///
    /// # Searches that stay exact
    ///
    /// These searches take as long as they do without the index:
    ///
    /// - Any search of a process that did not give this option, which includes any `Database`.
    /// - A search under a namespace of up to 1,000 items. Expired items count until they are swept.
    /// - A search whose namespace has too few of the query's closest items in the whole table. That
    ///   is usual for a namespace with less than a few percent of all items, however many those
    ///   are.
    /// - A search that must rank more than 500 items, for its `limit` and `offset` or to find
    ///   enough items that pass its filter.
    ///
    /// # Cost and removal
    ///
    /// The index slows every process's writes of embeddings, but refuses none. Embeddings of
    /// another length are left out of it, and a search that meets one fails with
    /// [`Embedding`](crate::ErrorKind::Embedding), as it does without the index.
    ///
    /// For 1,536 dimensions, the index consists of `stategraph_items_by_vector_1536` and
    /// `stategraph_items_by_other_vector_1536`. When no process asks for that length any more,
    /// remove both with `DROP INDEX CONCURRENTLY`.
    ///
    /// # Building the index
    ///
    /// [`setup`](Self::setup) builds the index, and so does `open` with
    /// [`auto_setup`](Self::auto_setup). They wait for that however long it takes, whatever the
    /// [`timeout`](Self::timeout). Other workers can read and write meanwhile.
    ///
    /// The user must own `stategraph_items`. Of many processes that start at once, one builds and
    /// the others wait in `open`. An interrupted build is done again by the next `setup` or `open`.
    /// Without `auto_setup`, `open` fails until the index is finished.
    ///
    /// The build takes two connections, and waits for older transactions in the database to end. It
    /// is much slower once the index outgrows `maintenance_work_mem`, and the server's
    /// `statement_timeout` ends it. Set those two in the URL, as in
    /// `?options=-c%20maintenance_work_mem%3D2GB`. Behind a pooler, set them on the user.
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
