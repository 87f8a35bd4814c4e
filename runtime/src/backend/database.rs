//! The database that a URL names.

use std::{fmt, sync::Arc};

use async_trait::async_trait;

use super::{Memory, ServerOptions, server::invalid_database};
use crate::{
    error::Error,
    storage::{
        checkpoint::{
            Checkpointer, Commit, Committed, Delete, Head, Internal, List, Read, Record, Renew,
            Replace, ThreadId,
            rows::{FindRows, FoundRow, WriteRow},
        },
        store::{Entry, Nearest, Remove, Scan, SetTtl, Store, Swap, Write},
    },
};

trait Backend: Checkpointer + Store + fmt::Debug {}

impl<T: Checkpointer + Store + fmt::Debug> Backend for T {}

/// Any of our backends, chosen by its URL, for a program that takes its database from a setting.
/// Clones share it.
///
/// | URL | Backend | Feature |
/// |---|---|---|
/// | `memory:` | [`Memory`] | |
/// | `sqlite:PATH`, `sqlite://PATH`, or a bare path | `Sqlite` | `sqlite` |
/// | `postgres://`, `postgresql://` | `Postgres` | `postgres` |
/// | `mysql://`, `mariadb://` | `MySql` | `mysql` |
/// | `redis://`, `rediss://`, `valkey://`, `valkeys://` | `Redis` | `redis` |
/// | `mongodb://`, `mongodb+srv://` | `MongoDb` | `mongodb` |
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
/// let database = stategraph::Database::open("memory:").await?;
/// # Ok(()) }
/// ```
///
/// Each `memory:` is a separate, empty database. `sqlite:///a.db` is the file `/a.db`. Neither kind
/// of URL takes options, so give a file name that holds `?` as a bare path.
///
/// # URLs written for other clients
///
/// A PostgreSQL or MySQL URL from a host's dashboard, Prisma or Node opens as it is, here and in
/// those backends' own `open`. It never gets weaker TLS than it asks for. An unknown option is
/// [`InvalidDatabase`](crate::ErrorKind::InvalidDatabase).
///
/// The mode of TLS may be given as `sslmode`, `ssl-mode`, `ssl_mode`, `sslMode`, `sslaccept`,
/// `ssl`, `tls` or `useSSL`. If several of them differ, the strongest holds. From the strongest to
/// the weakest, the modes are:
///
/// - Encrypt, and check the certificate's authority and name: `verify-full`, `VERIFY_IDENTITY`,
///   `strict`, `true`, `1` or `{"rejectUnauthorized":true}`. Setting `ssl_verify_cert`,
///   `ssl_verify_identity` or `verifyServerCertificate` to `true` means the same.
/// - Encrypt, and check the authority: `verify-ca` or `VERIFY_CA`.
/// - Encrypt, and check nothing: `require`, `REQUIRED`, `no-verify`, `skip-verify`,
///   `accept_invalid_certs` or `{"rejectUnauthorized":false}`.
/// - Encrypt if the server can: `prefer`, `PREFERRED` or `allow`.
/// - No TLS: `disable`, `DISABLED`, `false` or `0`.
///
/// These options are ignored:
///
/// - Hints about a pooler, which needs no setting: `pgbouncer`, `supa`, `workaround`, `prepare`,
///   `statement_cache_size`, `statement-cache-capacity`, `prepared_statement_cache_size` and
///   `default_query_exec_mode`.
/// - Settings of a pool, which [`ServerOptions`] makes instead: `connection_limit`,
///   `connectionLimit`, `pool_max_conns`, `pool_min_conns`, `pool_timeout`, `socket_timeout`,
///   `connectTimeout`, `max_connection_lifetime`, `max_idle_connection_lifetime`, `reconnect` and
///   `autoReconnect`.
/// - Forms of text and time, since only bytes and numbers are stored: `charset`, `client_encoding`,
///   `characterEncoding`, `useUnicode`, `collation`, `timezone`, `serverTimezone`, `loc` and
///   `parseTime`.
/// - Switches for what is always on: `allowPublicKeyRetrieval`, `multipleStatements`,
///   `serverVersion` and `uselibpqcompat`.
#[derive(Clone)]
pub struct Database(Arc<dyn Backend>);

impl Database {
    /// Opens the database with the default options.
    ///
    /// # Errors
    /// [`InvalidDatabase`](crate::ErrorKind::InvalidDatabase) if no enabled feature serves the URL.
    /// Otherwise as the backend's own `open`.
    pub async fn open(url: &str) -> Result<Self, Error> {
        Self::options().open(url).await
    }

    /// The default options, to change and then open. [`Memory`] ignores them, and SQLite uses only
    /// `auto_setup`: without that, the file must exist and have our tables.
    pub fn options() -> ServerOptions<Self> {
        ServerOptions::new()
    }
}

impl ServerOptions<Database> {
    /// Opens the database.
    ///
    /// # Errors
    /// As for [`Database::open`].
    pub async fn open(self, url: &str) -> Result<Database, Error> {
        let backend: Arc<dyn Backend> = match feature_for(url)? {
            "memory" => Arc::new(Memory::new()),
            #[cfg(feature = "sqlite")]
            "sqlite" => {
                let path = sqlite_path(url);
                match self.checked()?.auto_setup {
                    true => Arc::new(super::Sqlite::open(path).await?),
                    false => Arc::new(super::Sqlite::open_existing(path).await?),
                }
            }
            #[cfg(feature = "redis")]
            "redis" => Arc::new(self.cast::<super::Redis>().open(url).await?),
            #[cfg(feature = "mongodb")]
            "mongodb" => Arc::new(self.cast::<super::MongoDb>().open(url).await?),
            #[cfg(feature = "postgres")]
            "postgres" => Arc::new(self.cast::<super::Postgres>().open(url).await?),
            #[cfg(feature = "mysql")]
            "mysql" => Arc::new(self.cast::<super::MySql>().open(url).await?),
            feature => {
                return Err(invalid_database(format!(
                    "this database needs stategraph's feature `{feature}`; turn it on in \
                     Cargo.toml"
                )));
            }
        };
        Ok(Database(backend))
    }

    /// Creates or migrates what the database needs, for workers that open without
    /// [`auto_setup`](Self::auto_setup).
    ///
    /// # Errors
    /// As for [`Database::open`].
    pub async fn setup(self, url: &str) -> Result<(), Error> {
        self.auto_setup(true).open(url).await.map(drop)
    }
}

/// The Cargo feature whose backend serves `url`, or `memory`, which needs none.
pub(super) fn feature_for(url: &str) -> Result<&'static str, Error> {
    let invalid = |message| Err(invalid_database(message));
    match url.split_once(':').map(|(scheme, _)| scheme) {
        // Refusing these, rather than ignoring a part, lets a later release give them a meaning.
        Some("memory") if url != "memory:" => {
            invalid("nothing may follow `memory:`; for a file, put `sqlite:` in front")
        }
        Some("sqlite") if url.contains('?') => invalid(
            "a `sqlite:` URL takes no options; remove them, or give a name with `?` in it as a \
             bare path",
        ),
        Some("memory") => Ok("memory"),
        Some("sqlite") => Ok("sqlite"),
        Some("postgres" | "postgresql") => Ok("postgres"),
        Some("mysql" | "mariadb") => Ok("mysql"),
        Some("redis" | "rediss" | "valkey" | "valkeys") => Ok("redis"),
        Some("mongodb" | "mongodb+srv") => Ok("mongodb"),
        // A mistyped URL must not become the name of a file, password and all.
        _ if url.contains("://") || has_login(url) => invalid(
            "the database URL is of no known kind; start it with `postgres://`, `mysql://`, \
             `redis://`, `mongodb://` or `sqlite:`",
        ),
        _ => Ok("sqlite"),
    }
}

/// Whether `url` seems to hold a password, and so must not be shown or used as a file name.
pub(crate) fn has_login(url: &str) -> bool {
    url.to_ascii_lowercase().contains("password=")
        || url
            .rsplit_once('@')
            .is_some_and(|(login, _)| login.contains(':'))
}

#[cfg(feature = "sqlite")]
pub(super) fn sqlite_path(url: &str) -> &str {
    let without_scheme = url
        .strip_prefix("sqlite://")
        .or(url.strip_prefix("sqlite:"));
    without_scheme.unwrap_or(url)
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[async_trait]
impl Checkpointer for Database {
    async fn head(&self, thread: &ThreadId) -> Result<Option<Head>, Error> {
        self.0.head(thread).await
    }

    async fn read(&self, read: &Read) -> Result<Vec<Record>, Error> {
        self.0.read(read).await
    }

    async fn commit(&self, commit: &Commit) -> Result<Committed, Error> {
        self.0.commit(commit).await
    }

    async fn replace(&self, replace: &Replace) -> Result<Committed, Error> {
        self.0.replace(replace).await
    }

    async fn renew(&self, renew: &Renew) -> Result<bool, Error> {
        self.0.renew(renew).await
    }

    async fn list(&self, list: &List) -> Result<Vec<(ThreadId, Head)>, Error> {
        self.0.list(list).await
    }

    async fn delete(&self, delete: &Delete) -> Result<bool, Error> {
        self.0.delete(delete).await
    }

    async fn write_row(&self, write: &WriteRow) -> Result<Committed, Error> {
        self.0.write_row(write).await
    }

    async fn find_rows(&self, find: &FindRows) -> Result<Vec<FoundRow>, Error> {
        self.0.find_rows(find).await
    }

    fn is_memory(&self, _: Internal) -> bool {
        self.0.is_memory(Internal)
    }

    fn is_built_in(&self, _: Internal) -> bool {
        self.0.is_built_in(Internal)
    }
}

#[async_trait]
impl Store for Database {
    async fn write(&self, write: &Write) -> Result<(), Error> {
        self.0.write(write).await
    }

    async fn swap(&self, swap: &Swap) -> Result<bool, Error> {
        self.0.swap(swap).await
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, Error> {
        self.0.scan(scan).await
    }

    async fn remove(&self, remove: &Remove) -> Result<u64, Error> {
        self.0.remove(remove).await
    }

    async fn set_ttl(&self, set: &SetTtl) -> Result<bool, Error> {
        self.0.set_ttl(set).await
    }

    async fn sweep(&self) -> Result<(), Error> {
        self.0.sweep().await
    }

    async fn nearest(&self, nearest: &Nearest) -> Result<Option<Vec<Entry>>, Error> {
        self.0.nearest(nearest).await
    }
}

#[cfg(test)]
mod tests {
    use super::feature_for;

    #[test]
    fn a_mistyped_url_is_no_path() {
        for url in [
            "postgres//app:secret@db/app",
            "app:secret@tcp(db)/app",
            "Host=db;Password=secret",
            "pg://db",
        ] {
            assert!(
                !feature_for(url).unwrap_err().to_string().contains("secret"),
                "{url}"
            );
        }
        for path in [
            "threads.db",
            "ada@home/threads.db",
            "sqlite:a:b@c",
            "sqlite://a.db",
            "why?.db",
        ] {
            assert_eq!(feature_for(path).unwrap(), "sqlite");
        }
    }

    #[test]
    fn what_would_be_ignored_is_refused() {
        assert!(
            feature_for("memory:shared")
                .unwrap_err()
                .to_string()
                .contains("nothing may follow")
        );
        assert!(
            feature_for("sqlite://a.db?mode=ro")
                .unwrap_err()
                .to_string()
                .contains("takes no options")
        );
    }
}
