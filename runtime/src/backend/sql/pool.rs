//! A pool of connections to one SQL database.
//!
//! A connection serves one attempt at a time, and returns to the pool only if that attempt
//! succeeded. After an error or a dropped future it is closed, which makes the server roll back any
//! open transaction. So no operation ever inherits another's transaction or unread answers.

use std::time::Duration;

use deadpool::managed::{self, Metrics, Object, PoolError, QueueMode, RecycleError, RecycleResult};
use tokio::runtime::Handle;

use crate::{
    backend::server::{AttemptError, ServerLabel, ServerSettings, retry},
    error::{Error, ErrorKind},
    util::future::BoxFuture,
};

/// A connection that was idle for longer is pinged before use, because a firewall or the server may
/// have dropped it silently.
const TRUSTED_IDLE: Duration = Duration::from_secs(5);
const PING_TIMEOUT: Duration = Duration::from_secs(3);
const ABANDONED_LOGIN: Duration = Duration::from_secs(2);

/// What the pool needs of a database's client library.
pub(crate) trait Driver: Sized + Send + Sync + 'static {
    /// The name of the database in errors.
    const PRODUCT: &str;
    /// Dropping a connection must end its transaction.
    type Connection: Send;
    type Error;

    /// Reads the URL, and the files that it names.
    fn new(url: &str, label: ServerLabel) -> Result<Self, Error>;
    /// Logs in with `password`, or else with the URL's.
    fn connect(
        &self,
        password: Option<String>,
    ) -> impl Future<Output = Result<Self::Connection, AttemptError>> + Send;
    fn is_closed(connection: &Self::Connection) -> bool;
    fn ping(connection: &mut Self::Connection) -> impl Future<Output = bool> + Send;
    /// Says whether a failed statement may be retried, and words the error.
    fn classify(&self, error: Self::Error) -> AttemptError;
}

/// Adapts a [`Driver`] to `deadpool`.
struct Manager<D> {
    driver: D,
    settings: ServerSettings,
}

impl<D: Driver> managed::Manager for Manager<D> {
    type Type = D::Connection;
    type Error = AttemptError;

    async fn create(&self) -> Result<D::Connection, AttemptError> {
        let password = self.settings.password().await?;
        self.driver.connect(password).await
    }

    async fn recycle(
        &self,
        connection: &mut D::Connection,
        metrics: &Metrics,
    ) -> RecycleResult<AttemptError> {
        let is_alive = !D::is_closed(connection)
            && (metrics.last_used() < TRUSTED_IDLE
                || tokio::time::timeout(PING_TIMEOUT, D::ping(connection)).await == Ok(true));
        if is_alive {
            Ok(())
        } else {
            Err(RecycleError::message("closed"))
        }
    }
}

pub(crate) struct Pool<D: Driver> {
    connections: managed::Pool<Manager<D>>,
    pub(crate) label: ServerLabel,
    pub(crate) settings: ServerSettings,
}

impl<D: Driver> Pool<D> {
    /// A pool for the server at `url`. It connects only once a connection is needed.
    pub(crate) fn new(url: &str, settings: ServerSettings) -> Result<Self, Error> {
        let label = ServerLabel::new(D::PRODUCT, url);
        let driver = D::new(url, label.clone())?;
        let manager = Manager {
            driver,
            settings: settings.clone(),
        };
        // The connection that was used last is the least likely to need a ping.
        let connections = managed::Pool::builder(manager)
            .max_size(settings.max_connections)
            .queue_mode(QueueMode::Lifo)
            .build()
            .map_err(|cause| {
                Error::storage("cannot make a pool of connections", cause.to_string())
            })?;
        Ok(Self {
            connections,
            label,
            settings,
        })
    }

    /// The start of the name of each of our tables.
    pub(crate) fn prefix(&self) -> &str {
        &self.settings.prefix
    }

    pub(crate) fn items_table(&self) -> String {
        format!("{}_items", self.prefix())
    }

    /// The table that records the migrations. It is not called `_migrations`, which with the prefix
    /// `checkpoint` or `store` would be a table of LangGraph's.
    pub(crate) fn schema_table(&self) -> String {
        format!("{}_schema", self.prefix())
    }

    /// Retries an operation that may safely happen twice.
    pub(crate) async fn retry<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, AttemptError>>,
    {
        retry(&self.label, self.settings.timeout, attempt).await
    }

    pub(crate) async fn lend(&self) -> Result<Loan<'_, D>, AttemptError> {
        let connections = self.connections.clone();
        let getting = Getting(Some(Box::pin(async move { connections.get().await })));
        match getting.finish().await {
            Ok(connection) => Ok(Loan {
                pool: self,
                connection: Some(connection),
            }),
            Err(PoolError::Backend(error)) => Err(error),
            Err(_) => Err(AttemptError::Fatal(Error::new(
                ErrorKind::Storage,
                "the pool has closed; open the database again",
            ))),
        }
    }
}

/// The work of getting a connection, which goes on for a while if its caller leaves. Otherwise
/// callers whose timeout is shorter than a login would never get one.
struct Getting<T: Send + 'static>(Option<BoxFuture<'static, T>>);

impl<T: Send + 'static> Getting<T> {
    async fn finish(mut self) -> T {
        let got = self.0.as_mut().expect("only this takes the work").await;
        self.0 = None;
        got
    }
}

impl<T: Send + 'static> Drop for Getting<T> {
    fn drop(&mut self) {
        if let Some(work) = self.0.take()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(async { tokio::time::timeout(ABANDONED_LOGIN, work).await.is_ok() });
        }
    }
}

/// A connection on loan for one attempt. If the loan is dropped before its [`end`](Self::end), it
/// closes the connection, which may be in a transaction or stuck.
pub(crate) struct Loan<'a, D: Driver> {
    pool: &'a Pool<D>,
    connection: Option<Object<Manager<D>>>,
}

impl<D: Driver> Loan<'_, D> {
    pub(crate) fn connection(&mut self) -> &mut D::Connection {
        self.connection
            .as_mut()
            .expect("only the end of a loan takes its connection")
    }

    /// Returns the connection to the pool if `result` is a success, and otherwise closes it.
    pub(crate) fn end<T>(mut self, result: Result<T, D::Error>) -> Result<T, AttemptError> {
        let connections = &self.pool.connections;
        let result = result.map_err(|error| connections.manager().driver.classify(error));
        match &result {
            // Dropping the `Object` is what returns it to the pool.
            Ok(_) => self.connection = None,
            // What broke this connection has probably broken the idle ones too, and each of those
            // would cost an attempt.
            Err(AttemptError::Ambiguous(_)) => {
                connections.retain(|_, _| false);
            }
            Err(_) => {}
        }
        result
    }
}

impl<D: Driver> Drop for Loan<'_, D> {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            // `Object::take` detaches the connection from the pool, so dropping it closes it.
            drop(Object::take(connection));
        }
    }
}
