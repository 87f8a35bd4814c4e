//! Threads and items in Redis or Valkey, on one server or a cluster.

mod fault;
mod heads;
mod items;
mod keys;
mod router;
mod rows;
mod script;
mod threads;
mod url;

use std::{fmt, sync::Arc};

use self::{
    keys::{Group, KeyNames},
    router::Router,
    script::Request,
};
use super::server::{
    ServerLabel, ServerOptions, ServerSettings, forward_to_backend, in_background,
};
use crate::{error::Error, util::future::BoxFuture};

const SCHEMA_VERSION: u64 = 1;

/// Keeps threads, and the items of a [store](crate::storage::store), in Redis or Valkey, on one
/// server or a cluster. It needs no module. Clones share one multiplexed connection to each server.
///
/// The server keeps its data through a crash only with `appendonly yes` and `appendfsync always`,
/// and must not evict keys.
///
#[cfg_attr(live_doctests, doc = "```")]
#[cfg_attr(not(live_doctests), doc = "```no_run")]
/// use stategraph::prelude::*;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let url = "redis://localhost:6379";
/// # let url = &std::env::var("STATEGRAPH_REDIS_URL")?;
/// let database = Redis::open(url).await?;
///
/// let store = StoreHandle::new(database);
/// store.put(["users", "ada"], "drink", "tea").await?;
/// assert!(store.delete(["users", "ada"], "drink").await?);
/// # Ok(()) }
/// ```
///
/// # A full server
///
/// A full server refuses a commit as a whole, and still lets you prune and delete. The policies
/// `noeviction` and `volatile-*` are safe, since none of our keys has an expiry. `open` logs a
/// warning if the server may evict our keys.
///
/// An evicted thread fails with [`Decode`](crate::ErrorKind::Decode) until `thread.delete()` or
/// `stategraph delete` removes it. Operations on many threads report it and go on, and
/// `app.threads()` fails with an error that names it. If an index of threads is evicted, its
/// threads still load, and each is listed again after its next commit.
///
/// # Keys and clusters
///
/// `docs/format.md` lists the keys. A thread's id puts it in one of 32 groups, which lie evenly
/// over a cluster's slots. A thread shares a slot with its group's index, so a commit is one script
/// and one round trip. A listing merges the 32 indexes, and never uses `KEYS` or `SCAN`.
///
/// Broken connections, flushed scripts, moved slots and failovers are retried within the timeout.
/// While a slot migrates, calls on it can wait that long for the migration.
///
/// # Sizes
///
/// Records up to [`MAX_RECORD_BYTES`](crate::limits::MAX_RECORD_BYTES) fit a default server, which
/// serves nobody else while it stores one. A commit is one request, and so is an item or the import
/// of a thread. A request over a hosted server's limit fails with
/// [`Storage`](crate::ErrorKind::Storage).
#[derive(Clone)]
pub struct Redis {
    backend: Arc<RedisBackend>,
}

forward_to_backend!(Redis);

impl Redis {
    /// Connects with the default options.
    ///
    /// | URL | Meaning |
    /// |---|---|
    /// | `redis://user:password@host:6379/0` | One server, or any node of a cluster |
    /// | `redis://:password@a:6379,b:6379` | Nodes of a cluster, of which one may be down |
    /// | `rediss://host:6380` | TLS, with the system's certificate authorities |
    /// | `rediss://host:6380?cacert=/etc/ca.pem` | TLS, with your own authority |
    /// | `rediss://host:6380?cert=/etc/me.pem&key=/etc/me.key` | TLS, with a client certificate |
    ///
    /// All but the host may be left out, and `valkey://` and `valkeys://` mean the same. Sentinel
    /// and Unix sockets are not supported. Behind Sentinel, use an address that leads to the
    /// primary.
    ///
    /// Other clients' `family` and `ssl_cert_reqs` are ignored: every address of a host is tried,
    /// and a certificate is always checked.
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

impl ServerOptions<Redis> {
    /// Connects.
    ///
    /// # Errors
    /// As for [`Redis::open`].
    pub async fn open(self, url: &str) -> Result<Redis, Error> {
        let settings = self.checked()?;
        let label = ServerLabel::new("Redis", url);
        let router = Router::new(label, url::clients(url)?, &settings);
        let backend = in_background(RedisBackend::open(router, settings)).await?;
        Ok(Redis { backend })
    }

    /// Prepares the database for workers that open it without [`auto_setup`](Self::auto_setup). It
    /// may run again, and in many processes at once.
    ///
    /// # Errors
    /// As for [`Redis::open`].
    pub async fn setup(self, url: &str) -> Result<(), Error> {
        self.auto_setup(true).open(url).await.map(drop)
    }
}

impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redis")
            .field("place", &self.backend.router.label)
            .field("prefix", &self.backend.keys.prefix)
            .finish()
    }
}

/// The connections, which only tasks of the background runtime use.
#[derive(Clone)]
struct RedisBackend {
    router: Arc<Router>,
    keys: Arc<KeyNames>,
}

impl RedisBackend {
    fn open(
        router: Router,
        settings: ServerSettings,
    ) -> BoxFuture<'static, Result<Arc<Self>, Error>> {
        Box::pin(async move {
            let backend = Self {
                router: Arc::new(router),
                keys: Arc::new(KeyNames {
                    prefix: settings.prefix,
                }),
            };
            backend.check_schema(settings.auto_setup).await?;
            backend.warn_of_eviction().await;
            Ok(Arc::new(backend))
        })
    }

    async fn check_schema(&self, may_set_up: bool) -> Result<(), Error> {
        let Self { router, keys } = self;
        let on_schema = |command| Request::new(Group::SCHEMA, command).arg(keys.schema());
        let mut version: Option<u64> = router.query(on_schema("GET")).await?;
        if version.is_none() && may_set_up {
            let set_if_missing = on_schema("SET").arg((SCHEMA_VERSION, "NX"));
            router.query::<()>(set_if_missing).await?;
            version = router.query(on_schema("GET")).await?;
        }
        match version {
            Some(SCHEMA_VERSION) => Ok(()),
            Some(version) if version > SCHEMA_VERSION => Err(router.label.too_new()),
            _ => Err(router.label.not_set_up()),
        }
    }

    /// Warns if the server may evict our keys. It never fails, since a hosted server may hide its
    /// settings.
    async fn warn_of_eviction(&self) {
        let request = Request::new(Group::SCHEMA, "INFO").arg("memory");
        let info: String = self.router.query(request).await.unwrap_or_default();
        if info.contains("maxmemory_policy:allkeys")
            && !info.lines().any(|line| line == "maxmemory:0")
        {
            tracing::warn!(
                "{} evicts threads when it is full; set `maxmemory-policy noeviction`",
                self.router.label
            );
        }
    }
}
