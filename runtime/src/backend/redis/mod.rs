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
#[derive(Clone)]
pub struct Redis {
    backend: Arc<RedisBackend>,
}

forward_to_backend!(Redis);

impl Redis {
    /// Connects with the default options. The URL is `redis://user:password@host:port/database`, or
    /// `rediss://` for TLS, which takes PEM files as `?cacert=..&cert=..&key=..`. For a cluster,
    /// name one node or several with commas.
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
