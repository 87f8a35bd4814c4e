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
#[derive(Clone)]
pub struct MySql {
    backend: Arc<MyBackend>,
}

forward_to_backend!(MySql);

impl MySql {
    /// Connects with the default options, and creates our tables where they are missing.
    ///
    /// Unless the URL has an `ssl-mode`, a server on another machine must offer TLS with a
    /// certificate for its name.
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
