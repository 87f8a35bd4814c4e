//! Threads and items in MySQL or MariaDB.

mod driver;
mod items;
mod rows;
mod schema;
mod swap;
mod text;
mod threads;

use std::{fmt, sync::Arc};

use self::driver::MyPool;
use super::{
    row_tables::RowTables,
    server::{ServerOptions, forward_to_backend, in_background},
};
use crate::{error::Error, util::future::BoxFuture};

/// Keeps threads, and the items of a [store](crate::storage::store), in a MySQL or MariaDB database
/// that any number of workers may share. Clones share one pool of connections.
///
#[cfg_attr(live_doctests, doc = "```")]
#[cfg_attr(not(live_doctests), doc = "```no_run")]
/// use stategraph::prelude::*;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let url = "mysql://app:password@db.internal/app?ssl-ca=ca.pem";
/// # let url = &std::env::var("STATEGRAPH_MYSQL_URL")?;
/// let database = MySql::open(url).await?;
/// let billing = MySql::options().prefix("billing").max_connections(4).open(url).await?;
///
/// let store = StoreHandle::new(database);
/// store.put(["users", "ada"], "drink", "tea").await?;
/// assert!(store.delete(["users", "ada"], "drink").await?);
/// # Ok(()) }
/// ```
///
/// # Server settings
///
/// `max_allowed_packet` must be at least 16 MiB, to hold the largest item twice. It does not limit
/// the size of a state. `binlog_format` must be `ROW` or `MIXED`, because the sessions use
/// `READ COMMITTED`. Unless `innodb_flush_log_at_trx_commit` is 1, a power cut can lose the latest
/// commits.
///
/// # Schema
///
/// `docs/format.md` describes the six tables. They are InnoDB, and ids are `VARBINARY`, so no
/// collation applies. Each step of a migration can be repeated, so any number of processes may
/// start at once, and one may die halfway.
///
/// A commit is one transaction in one round trip. A record over 256 KiB, or many that pass 512 KiB
/// together, take more round trips, and the server ends that transaction if the process stalls for
/// the timeout. Deadlocks are retried.
#[derive(Clone)]
pub struct MySql {
    backend: Arc<MyBackend>,
}

forward_to_backend!(MySql);

impl MySql {
    /// Connects with the default options, and creates our tables where they are missing.
    ///
    /// # URLs
    ///
    /// The URL is `mysql://user:password@host:3306/database`, and `mariadb://` means the same. The
    /// database must exist. `mysql://user@localhost/database?socket=/run/mysqld/mysqld.sock` uses a
    /// Unix socket, which is never encrypted. Percent-encode `@ : / ? #` in a password, and `@` in
    /// an option.
    ///
    /// The options of other clients that [`Database`](crate::Database) lists work too.
    /// `connect_timeout` is ignored, since the option `timeout` covers connecting.
    ///
    /// # TLS
    ///
    /// | `ssl-mode` | Encrypts | Checks the certificate's |
    /// |---|---|---|
    /// | `VERIFY_IDENTITY`, the default | yes | authority and name |
    /// | `VERIFY_CA` | yes | authority, which must be given, and name |
    /// | `REQUIRED` | yes | nothing |
    /// | `PREFERRED` | if the server can | nothing |
    /// | `DISABLED`, the default for `localhost` and loopback addresses | no | |
    ///
    /// MySQL's own client has a weaker default, and does not check the name under `VERIFY_CA`. The
    /// certificate that a server makes for itself has no host name, so it needs `REQUIRED`.
    ///
    /// `ssl-ca=FILE` trusts those authorities in place of Mozilla's list. Without an `ssl-mode` it
    /// means `VERIFY_IDENTITY`, and it makes `REQUIRED` and `PREFERRED` mean `VERIFY_CA`.
    /// `ssl-cert=FILE&ssl-key=FILE` gives a client certificate, whose key must have no passphrase.
    /// The files are PEM, and are read once, by `open`.
    ///
    /// `ssl_ca`, `sslca` and Prisma's `sslcert` mean `ssl-ca`. `ssl_cert` and `ssl_key` mean
    /// `ssl-cert` and `ssl-key`.
    ///
    /// If the process has no default provider for rustls, opening with TLS installs aws-lc. To use
    /// another provider, install it first.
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

impl ServerOptions<MySql> {
    /// Connects to the database.
    ///
    /// # Errors
    /// As for [`MySql::open`].
    pub async fn open(self, url: &str) -> Result<MySql, Error> {
        let pool = MyPool::new(url.trim(), self.checked()?)?;
        let backend = in_background(MyBackend::open(pool)).await?;
        Ok(MySql { backend })
    }

    /// Creates or migrates our tables, for workers that open without
    /// [`auto_setup`](Self::auto_setup).
    ///
    /// # Errors
    /// As for [`MySql::open`].
    pub async fn setup(self, url: &str) -> Result<(), Error> {
        self.auto_setup(true).open(url).await.map(drop)
    }
}

impl fmt::Debug for MySql {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MySql")
            .field("place", &self.backend.pool.label)
            .field("prefix", &self.backend.pool.prefix())
            .finish()
    }
}

/// The connections, which only tasks of the background runtime use.
struct MyBackend {
    pool: MyPool,
    row_tables: RowTables,
}

impl MyBackend {
    fn open(pool: MyPool) -> BoxFuture<'static, Result<Arc<Self>, Error>> {
        Box::pin(async move {
            schema::prepare(&pool).await?;
            let row_tables = RowTables::new(pool.settings.auto_setup);
            let db = Self { pool, row_tables };
            db.row_tables.add_on_opening(db.require_row_tables()).await;
            Ok(Arc::new(db))
        })
    }
}
