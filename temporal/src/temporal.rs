//! The handle that everything else starts from.

use std::{fmt, process, sync::Arc, time::Duration};

use stategraph::{limits::MAX_TTL, store::StoreHandle};
use temporalio_client::{Client, ClientOptions, ConnectionOptions, TlsOptions, Url};
use tokio::sync::Semaphore;

use crate::{
    connection::Address,
    error::{Error, ErrorKind},
    remote::payload::Payloads,
};

/// A namespace of a Temporal service. Clones are cheap, and share the connection and the limit of
/// tasks in flight.
///
/// Give it to [`App::with_dispatcher`](stategraph::App::with_dispatcher), and to the nodes that run
/// [remote tasks](crate::RemoteTask) as their context. Queues are named after apps, so give each
/// database a namespace of its own.
#[derive(Clone)]
pub struct Temporal {
    pub(crate) client: Client,
    pub(crate) address: Arc<Address>,
    pub(crate) heartbeat_timeout: Duration,
    pub(crate) payloads: Payloads,
    pub(crate) tasks_in_flight: Arc<Semaphore>,
}

impl Temporal {
    /// Connects to the namespace `default` at a URL such as `http://127.0.0.1:7233`.
    ///
    /// # Errors
    /// If the URL cannot be used, or Temporal cannot be reached.
    pub async fn connect(url: &str) -> Result<Self, Error> {
        Self::connect_to_namespace(url, "default").await
    }

    /// The same for another namespace.
    ///
    /// # Errors
    /// Also if there is no such namespace.
    pub async fn connect_to_namespace(url: &str, namespace: &str) -> Result<Self, Error> {
        let url = Url::parse(url).ok();
        let Some(url) = url.filter(|url| matches!(url.scheme(), "http" | "https")) else {
            let message = "Temporal's address is no URL; write one like \"http://127.0.0.1:7233\"";
            return Err(Error::new(ErrorKind::InvalidSetting, message));
        };
        let tls = (url.scheme() == "https").then(TlsOptions::default);
        let connection = ConnectionOptions::new(url).maybe_tls_options(tls).build();
        Self::connect_with(connection, ClientOptions::new(namespace).build()).await
    }

    /// Connects with the [SDK's options](crate::client), as for an API key or client certificates.
    ///
    /// # Errors
    /// If Temporal cannot be reached, or has no such namespace.
    pub async fn connect_with(
        mut connection: ConnectionOptions,
        client: ClientOptions,
    ) -> Result<Self, Error> {
        let uses_tls = connection.tls_options.is_some() || connection.api_key.is_some();
        if uses_tls && !cfg!(feature = "tls") {
            let message =
                "this connection needs TLS; turn on the feature `tls` of stategraph-temporal";
            return Err(Error::new(ErrorKind::InvalidSetting, message));
        }
        if connection.identity.is_empty() {
            connection.identity = format!("stategraph-{}", process::id());
        }
        let address = Address { connection, client };
        Ok(Self {
            client: address.connect().await?,
            address: Arc::new(address),
            heartbeat_timeout: Duration::from_secs(10),
            payloads: Payloads::default(),
            tasks_in_flight: Arc::new(Semaphore::new(128)),
        })
    }

    /// After how long a silence Temporal hands a worker's threads and tasks to another: 10 seconds
    /// by default, and from 1 to 120. A thread also waits for its
    /// [lease](stategraph::App::with_lease) to end. It is the poster's or the caller's that counts.
    #[must_use]
    pub fn with_heartbeat_timeout(mut self, time: Duration) -> Self {
        self.heartbeat_timeout = time.clamp(Duration::from_secs(1), Duration::from_secs(120));
        self
    }

    /// How many remote tasks this process has started and not yet finished, at most: 128 by default.
    /// Further ones wait here. Temporal's servers limit the waits of a namespace, each to 1,200 by
    /// default.
    #[must_use]
    pub fn with_max_tasks_in_flight(mut self, tasks: usize) -> Self {
        let permits = tasks.clamp(1, Semaphore::MAX_PERMITS);
        self.tasks_in_flight = Arc::new(Semaphore::new(permits));
        self
    }

    /// Sends remote tasks' [large](crate::MAX_INLINE_BYTES) inputs and results through `store`, and
    /// Temporal only their keys. If the store is encrypted, that holds for all inputs, results and
    /// errors. The callers and the workers of a task need the same store.
    #[must_use]
    pub fn with_store(mut self, store: impl Into<StoreHandle>) -> Self {
        self.payloads.store = Some(store.into());
        self
    }

    /// How long the store keeps what this process puts there: 7 days by default, and at least a
    /// second. An input must outlast its task. A task whose result has expired runs again.
    #[must_use]
    pub fn with_payload_ttl(mut self, time: Duration) -> Self {
        self.payloads.ttl = time.clamp(Duration::from_secs(1), MAX_TTL);
        self
    }
}

/// Leaves the address out, since it may have keys.
impl fmt::Debug for Temporal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Temporal")
            .field("namespace", &self.address.client.namespace)
            .finish_non_exhaustive()
    }
}
