//! Threads and items in MongoDB, without transactions, so that a standalone server will do.
//!
//! A thread's one point of commit is the swap of its head document. The latest records are in that
//! document, in its tail, so most commits are one update. When the tail is full, its records and
//! the new ones are first inserted as a segment of chunks, which the swap then names. Each segment
//! names the one before it, and a reader follows only that chain, so it never sees the chunks of a
//! writer that lost or died. `drafts` removes those.

mod chunks;
mod collections;
mod connect;
mod drafts;
mod fault;
mod head;
mod items;
mod read;
mod rows;
mod schema;
mod threads;
mod values;
mod write;

use std::{fmt, sync::Arc, time::Duration};

use mongodb::Database;

use self::{collections::Collections, fault::MongoError};
use super::row_tables::RowTables;
use super::server::{
    AttemptError, ServerLabel, ServerOptions, ServerSettings, forward_to_backend, in_background,
    retry, retry_swap,
};
use crate::{error::Error, storage::checkpoint::Committed, util::future::BoxFuture};

/// Keeps threads, and the items of a [store](crate::storage::store), in MongoDB: a standalone
/// server or a replica set. Clones share one pool of connections.
///
/// A write is acknowledged once a majority has it in the journal, unless the URL says otherwise. A
/// standalone server gets `w=1`, because only then does it wait for its journal. `w=0` is refused.
/// Reads always go to the primary, whatever `readPreference` and `readConcernLevel` say.
///
#[cfg_attr(live_doctests, doc = "```")]
#[cfg_attr(not(live_doctests), doc = "```no_run")]
/// use stategraph::prelude::*;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let url = "mongodb://localhost:27017/app";
/// # let url = &std::env::var("STATEGRAPH_MONGODB_URL")?;
/// let database = MongoDb::open(url).await?;
///
/// let store = StoreHandle::new(database);
/// store.put(["users", "ada"], "drink", "tea").await?;
/// assert!(store.delete(["users", "ada"], "drink").await?);
/// # Ok(()) }
/// ```
///
/// # Collections
///
/// `docs/format.md` lists the five collections. A thread's document holds up to 16 KiB of its
/// latest records, so most commits are one update. Older records are packed into *chunks*, which
/// are documents of 64 KiB. A larger record has chunks of its own, of up to 4 MiB each. So records
/// up to [`MAX_RECORD_BYTES`](crate::limits::MAX_RECORD_BYTES) fit.
///
/// The server removes expired items about once a minute, but no call sees them meanwhile.
///
/// # Cleaning up after a crash
///
/// A process that dies during a commit can leave chunks behind, which are never read. They are
/// removed when the thread next gets chunks, is pruned or is deleted. After an hour, the store's
/// `sweep` removes them too. A delete that was cut short is finished by deleting again or by
/// `sweep`. `setup`, and `open` with `auto_setup`, do the same as `sweep` for up to 64 threads.
///
/// Chunks can stay for good in one case: a process stalls, loses its thread, inserts its chunks
/// after the clean-up, and then dies.
#[derive(Clone)]
pub struct MongoDb {
    backend: Arc<MongoBackend>,
}

forward_to_backend!(MongoDb);

impl MongoDb {
    /// Connects with the default options, and creates our collections where they are missing. The
    /// URL is a standard `mongodb://` or `mongodb+srv://` one, whose path names the database: by
    /// default `stategraph`.
    ///
    /// | URL | Meaning |
    /// |---|---|
    /// | `mongodb://user:password@host:27017/app?authSource=admin` | The database `app` |
    /// | `mongodb://a,b,c/app?replicaSet=rs0` | A replica set |
    /// | `mongodb+srv://user:password@cluster.example.com/app` | Hosts from the DNS, with TLS |
    /// | `mongodb://host/app?tls=true` | TLS, with Mozilla's certificate authorities |
    /// | `mongodb://host/app?tls=true&tlsCAFile=/etc/ca.pem` | TLS, with your own authority |
    ///
    /// `tlsCertificateKeyFile` adds a client certificate, and `maxPoolSize` overrides the option
    /// `max_connections`.
    ///
    /// # Errors
    /// If the URL cannot be used, the server cannot be reached or refuses the login, or a later
    /// release set it up.
    pub async fn open(url: &str) -> Result<Self, Error> {
        Self::options().open(url).await
    }

    /// The default options, to change and then open.
    pub fn options() -> ServerOptions<Self> {
        ServerOptions::new()
    }
}

impl ServerOptions<MongoDb> {
    /// Connects.
    ///
    /// # Errors
    /// As for [`MongoDb::open`].
    pub async fn open(self, url: &str) -> Result<MongoDb, Error> {
        let settings = self.checked()?;
        let backend = in_background(MongoBackend::open(url.to_owned(), settings)).await?;
        Ok(MongoDb { backend })
    }

    /// Creates the collections and indexes, for workers that open the database without
    /// [`auto_setup`](Self::auto_setup). It may run again, and in many processes at once.
    ///
    /// # Errors
    /// As for [`MongoDb::open`].
    pub async fn setup(self, url: &str) -> Result<(), Error> {
        self.auto_setup(true).open(url).await.map(drop)
    }
}

impl fmt::Debug for MongoDb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MongoDb")
            .field("place", &self.backend.db.label)
            .field("threads", &self.backend.db.threads.name())
            .finish()
    }
}

/// The connections, which only tasks of the background runtime use.
struct MongoBackend {
    db: Arc<Collections>,
    timeout: Duration,
    row_tables: RowTables,
}

impl MongoBackend {
    fn open(url: String, settings: ServerSettings) -> BoxFuture<'static, Result<Arc<Self>, Error>> {
        Box::pin(async move {
            let label = ServerLabel::new("MongoDB", &url);
            let database = connect::database(&url, &settings, &label).await?;
            let backend_on = |database: &Database| Self {
                db: Arc::new(Collections::new(database, &settings.prefix, label.clone())),
                timeout: settings.timeout,
                row_tables: RowTables::new(settings.auto_setup),
            };
            // The write concern depends on the kind of server, which a provisional backend asks.
            let provisional = backend_on(&database);
            let backend = backend_on(&provisional.run(database, connect::for_its_topology).await?);
            backend.run(settings.auto_setup, schema::check).await?;
            backend
                .row_tables
                .add_on_opening(backend.require_row_tables())
                .await;
            // A user that may only read can still open the database.
            if settings.auto_setup
                && let Err(error) = backend.run((), drafts::tidy_some).await
            {
                tracing::warn!("unused chunks were left for a later sweep: {error}");
            }
            Ok(Arc::new(backend))
        })
    }

    /// Retries an operation that may safely happen twice. Each attempt is a task of its own, so it
    /// gets its arguments in `Arc`s.
    async fn run<Request, T, F>(
        &self,
        request: Request,
        operation: fn(Arc<Collections>, Arc<Request>) -> F,
    ) -> Result<T, Error>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, MongoError>> + Send + 'static,
    {
        let request = Arc::new(request);
        let attempt = || self.spawned(operation(self.db.clone(), request.clone()));
        retry(&self.db.label, self.timeout, attempt).await
    }

    /// Retries a commit or a replace, each attempt of which says whether the write is stored.
    async fn run_swap<Request, F>(
        &self,
        request: Request,
        operation: fn(Arc<Collections>, Arc<Request>) -> F,
    ) -> Result<Committed, Error>
    where
        F: Future<Output = Result<bool, MongoError>> + Send + 'static,
    {
        let request = Arc::new(request);
        let attempt = || self.spawned(operation(self.db.clone(), request.clone()));
        retry_swap(&self.db.label, self.timeout, attempt).await
    }

    /// Runs an attempt as a task, because the driver's futures must not be dropped halfway and ours
    /// may be. So an attempt runs to its end even after its caller has gone. A late commit is safe,
    /// since it takes effect only if the head still has the expected version.
    async fn spawned<T: Send + 'static>(
        &self,
        attempt: impl Future<Output = Result<T, MongoError>> + Send + 'static,
    ) -> Result<T, AttemptError> {
        match tokio::spawn(attempt).await {
            Ok(answer) => answer.map_err(|error| error.classify(&self.db.label)),
            Err(cause) => Err(AttemptError::Fatal(Error::storage(
                "a request to MongoDB was stopped",
                cause,
            ))),
        }
    }
}
