//! How to open a database on a server.

use std::{error::Error as StdError, fmt, marker::PhantomData, time::Duration};

use super::{AttemptError, invalid_database, password::PasswordCallback};
use crate::error::Error;

/// Leaves room for our longest name in PostgreSQL's 63 bytes.
const MAX_PREFIX_BYTES: usize = 32;
/// More than any server accepts. There is a cap because a pool allocates a slot for each.
const MAX_CONNECTIONS: usize = 1 << 16;
const MAX_TIMEOUT: Duration = Duration::from_hours(24);

/// How to open the database `D`, from its `options()`. Change them, then call `open` or `setup`.
///
/// # Runtimes
///
/// All traffic with PostgreSQL, MySQL, Redis and MongoDB runs on one operating system thread, named
/// `stategraph`, which the first `open` starts. So a database does not depend on the tokio runtime
/// that opened it, or on the runtime that calls it. Either may be blocked, have a paused clock or
/// be shut down.
///
/// An operation that has begun goes on when its caller stops polling, and gives its connection
/// back. Dropping the caller's future stops the operation. If it had reached the server, it may
/// still take effect, but only as a whole.
#[must_use]
pub struct ServerOptions<D> {
    pub(in crate::backend) settings: ServerSettings,
    database: PhantomData<fn() -> D>,
}

/// The values in a [`ServerOptions`]. A backend gets them from [`ServerOptions::checked`].
#[derive(Clone, Debug)]
pub(crate) struct ServerSettings {
    /// Safe in any name of a table, key or collection, once checked.
    pub(crate) prefix: String,
    #[cfg_attr(
        not(any(feature = "mongodb", feature = "mysql", feature = "postgres")),
        allow(dead_code)
    )]
    pub(crate) max_connections: usize,
    pub(crate) timeout: Duration,
    pub(crate) auto_setup: bool,
    pub(crate) password_callback: Option<PasswordCallback>,
    /// The dimensions of the embeddings that PostgreSQL is to search through an index.
    #[cfg(feature = "postgres")]
    pub(crate) vector_index: Option<usize>,
}

impl ServerSettings {
    /// The password for a new connection, if it is not the URL's.
    #[cfg_attr(
        not(any(feature = "mysql", feature = "postgres", feature = "redis")),
        allow(dead_code)
    )]
    pub(crate) async fn password(&self) -> Result<Option<String>, AttemptError> {
        match &self.password_callback {
            // With the whole timeout, the operation would end first and blame the server.
            Some(callback) => callback.ask(self.timeout / 2).await.map(Some),
            None => Ok(None),
        }
    }
}

impl<D> ServerOptions<D> {
    pub(in crate::backend) fn new() -> Self {
        let settings = ServerSettings {
            prefix: "stategraph".into(),
            max_connections: 16,
            timeout: Duration::from_secs(30),
            auto_setup: true,
            password_callback: None,
            #[cfg(feature = "postgres")]
            vector_index: None,
        };
        Self {
            settings,
            database: PhantomData,
        }
    }

    /// The start of the name of every table, key or collection: a lower-case letter, then up to 31
    /// lower-case letters, digits and underscores. The default is `stategraph`. Servers' databases
    /// with different prefixes share nothing. SQLite has no prefix: give each its own file.
    ///
    /// The default keeps clear of the tables of Python's LangGraph.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.settings.prefix = prefix.into();
        self
    }

    /// The most connections to keep open. The default is 16. Each is held for one operation, never
    /// while a node runs. Redis ignores this, since all its calls share one connection to each
    /// server.
    pub fn max_connections(mut self, connections: usize) -> Self {
        self.settings.max_connections = connections.clamp(1, MAX_CONNECTIONS);
        self
    }

    /// How long one operation may take, with its waits for a connection and its retries. The
    /// default is 30 seconds.
    ///
    /// An operation whose connection breaks is tried again on a new connection until this time has
    /// passed, and then fails with [`Storage`](crate::ErrorKind::Storage). Raise the timeout for
    /// very large states on a slow network.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = timeout.min(MAX_TIMEOUT);
        self
    }

    /// Whether `open` creates and migrates what it needs, as it does by default. Without that it
    /// only checks that `setup` has run, so workers need no right to change the schema.
    ///
    /// If that check fails, `open` is [`Storage`](crate::ErrorKind::Storage). With or without this
    /// option, a database that a later release set up is
    /// [`NewerFormat`](crate::ErrorKind::NewerFormat).
    pub fn auto_setup(mut self, auto_setup: bool) -> Self {
        self.settings.auto_setup = auto_setup;
        self
    }

    /// Asks `callback` for the password of each new connection, in place of the URL's. This is for
    /// passwords that expire, such as the tokens of Amazon RDS. PostgreSQL, MySQL and Redis take
    /// one. With MongoDB, `open` is [`InvalidDatabase`](crate::ErrorKind::InvalidDatabase).
    ///
    /// The callback runs on a tokio runtime of its own, and may block. If it fails, or takes half
    /// the [`timeout`](Self::timeout), it is asked again until that has passed. Its error is then
    /// the cause of ours, so keep secrets out of it.
    ///
    /// Open connections are kept when the password changes. Several calls of the callback can run
    /// at once, so cache a token that is costly to make.
    ///
    /// A MySQL server that wants the token as it is, as RDS does, also needs
    /// `enable_cleartext_plugin=true` in the URL. Use that only with TLS.
    ///
    /// ```
    /// let options = stategraph::Database::options().password_callback(|| async {
    ///     let token = std::fs::read_to_string("/run/secrets/database")?;
    ///     Ok(token.trim().to_owned())
    /// });
    /// ```
    pub fn password_callback<F>(mut self, callback: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, Box<dyn StdError + Send + Sync>>> + Send + 'static,
    {
        self.settings.password_callback = Some(PasswordCallback::new(callback));
        self
    }

    /// The settings, if the prefix is valid. It goes into SQL and key names without quoting.
    pub(in crate::backend) fn checked(self) -> Result<ServerSettings, Error> {
        let prefix = &self.settings.prefix;
        let is_plain = prefix
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_');
        if is_plain
            && prefix.len() <= MAX_PREFIX_BYTES
            && prefix.starts_with(|first: char| first.is_ascii_lowercase())
        {
            return Ok(self.settings);
        }
        Err(invalid_database(format!(
            "{prefix:?} cannot be a prefix; use a lower-case letter, then up to {} lower-case \
             letters, digits and underscores",
            MAX_PREFIX_BYTES - 1
        )))
    }

    /// The same options, for another kind of database.
    pub(in crate::backend) fn cast<E>(self) -> ServerOptions<E> {
        ServerOptions {
            settings: self.settings,
            database: PhantomData,
        }
    }
}

impl<D> Clone for ServerOptions<D> {
    fn clone(&self) -> Self {
        Self {
            settings: self.settings.clone(),
            database: PhantomData,
        }
    }
}

impl<D> fmt::Debug for ServerOptions<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ServerOptions")
            .field(&self.settings)
            .finish()
    }
}
