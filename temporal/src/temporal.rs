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
///
/// Each app has a task queue of its own, so put its workers on the machines that suit it.
///
/// # Switching a live service
///
/// Runs are stored in the same form with a dispatcher and without, so a rolling deploy can change
/// over. Give the dispatcher to the processes that queue runs before you give it to the workers. To
/// go back, take it from the workers first. Otherwise a run waits ten seconds until a worker on
/// Temporal finds it.
///
/// # How a run reaches a worker
///
/// `enqueue` stores the run, and then *posts* its thread: it tells the workflow with the id
/// `stategraph-thread/APP/THREAD` that there is work. That workflow has a worker do what is due,
/// and waits for the next sleep or deadline on one of Temporal's timers. It ends when nothing more
/// will be due, so a thread that only waits for a person has no workflow. It runs none of your
/// graph's code, so no change to a graph can break its replay.
///
/// A post can be lost, as when its process dies. So every five seconds one of an app's workers
/// looks in the database for what has been due for five seconds, and posts it. Every five minutes
/// it posts all that is still waiting.
///
/// # Failures
///
/// - If a worker dies or freezes, another goes on after the [heartbeat
///   timeout](Self::with_heartbeat_timeout) and the thread's lease. The run's input applies once,
///   and a worker that wakes stores nothing. After a shutdown, another worker goes on at once.
/// - If an idle worker freezes, Temporal still hands it one remote task of each queue, which loses
///   an attempt. It also hands it from 1 to 32 threads, and more after a backlog. Each waits for
///   the heartbeat timeout. A node that blocks its runtime has the same effect.
/// - While Temporal is down, `connect` fails, and `enqueue` takes a second longer. If the outage
///   outlasts the heartbeat timeout, the remote tasks in flight lose an attempt and run again.
/// - If Temporal loses its data, runs and timers are posted again within five minutes, and the
///   remote tasks in flight run again. Schedules are gone until you set them again.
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
    ///
    /// Set this a little above what all your task workers can run at once.
    #[must_use]
    pub fn with_max_tasks_in_flight(mut self, tasks: usize) -> Self {
        let permits = tasks.clamp(1, Semaphore::MAX_PERMITS);
        self.tasks_in_flight = Arc::new(Semaphore::new(permits));
        self
    }

    /// Sends remote tasks' [large](crate::MAX_INLINE_BYTES) inputs and results through `store`, and
    /// Temporal only their keys. If the store is encrypted, that holds for all inputs, results and
    /// errors. The callers and the workers of a task need the same store.
    ///
    /// With an encrypted store, Temporal sees the names of apps, tasks and queues, the ids of
    /// threads and schedules, and times.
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
