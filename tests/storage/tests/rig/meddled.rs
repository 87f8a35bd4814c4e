//! A real database, with a hand on the way to it.

use std::{pin::Pin, sync::Arc};

use stategraph::{
    Database, Error, async_trait,
    checkpoint::{
        Checkpointer, Commit, Committed, Delete, Head, List, Read, Record, Renew, Replace,
        ThreadId,
        rows::{FindRows, FoundRow, WriteRow},
    },
    store::{Entry, Remove, Scan, SetTtl, Store, Swap, Write},
};

pub enum Meddling {
    Pass,
    Fail,
    /// The first answer is lost, and the operation is sent again.
    Repeat,
    /// This gets in first.
    After(Pin<Box<dyn Future<Output = ()> + Send>>),
}

type Decide = dyn Fn(&str, &str) -> Meddling + Send + Sync;

#[derive(Clone)]
pub struct Meddled {
    database: Database,
    decide: Arc<Decide>,
}

impl Meddled {
    /// `decide` gets the name of each operation, and its thread or address if it has one.
    pub fn new(
        database: &Database,
        decide: impl Fn(&str, &str) -> Meddling + Send + Sync + 'static,
    ) -> Self {
        Self {
            database: database.clone(),
            decide: Arc::new(decide),
        }
    }

    async fn pass<T, F>(
        &self,
        name: &str,
        subject: &str,
        operation: impl Fn() -> F,
    ) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        match (self.decide)(name, subject) {
            Meddling::Pass => {}
            Meddling::Fail => {
                return Err(Error::storage(
                    "the database failed",
                    "the cable was pulled",
                ));
            }
            Meddling::Repeat => drop(operation().await?),
            Meddling::After(other) => other.await,
        }
        operation().await
    }
}

#[async_trait]
impl Checkpointer for Meddled {
    async fn head(&self, request: &ThreadId) -> Result<Option<Head>, Error> {
        self.pass("head", request.as_str(), || self.database.head(request))
            .await
    }

    async fn read(&self, request: &Read) -> Result<Vec<Record>, Error> {
        self.pass("read", request.thread().as_str(), || {
            self.database.read(request)
        })
        .await
    }

    async fn commit(&self, request: &Commit) -> Result<Committed, Error> {
        self.pass("commit", request.thread().as_str(), || {
            self.database.commit(request)
        })
        .await
    }

    async fn replace(&self, request: &Replace) -> Result<Committed, Error> {
        self.pass("replace", request.thread().as_str(), || {
            self.database.replace(request)
        })
        .await
    }

    async fn renew(&self, request: &Renew) -> Result<bool, Error> {
        self.pass("renew", request.thread().as_str(), || {
            self.database.renew(request)
        })
        .await
    }

    async fn list(&self, request: &List) -> Result<Vec<(ThreadId, Head)>, Error> {
        self.pass("list", "", || self.database.list(request)).await
    }

    async fn delete(&self, request: &Delete) -> Result<bool, Error> {
        self.pass("delete", request.thread().as_str(), || {
            self.database.delete(request)
        })
        .await
    }

    async fn write_row(&self, request: &WriteRow) -> Result<Committed, Error> {
        self.pass("write_row", request.key(), || {
            self.database.write_row(request)
        })
        .await
    }

    async fn find_rows(&self, request: &FindRows) -> Result<Vec<FoundRow>, Error> {
        self.pass("find_rows", request.start(), || {
            self.database.find_rows(request)
        })
        .await
    }
}

#[async_trait]
impl Store for Meddled {
    async fn write(&self, request: &Write) -> Result<(), Error> {
        self.pass("write", request.address().as_str(), || {
            self.database.write(request)
        })
        .await
    }

    async fn swap(&self, request: &Swap) -> Result<bool, Error> {
        self.pass("swap", request.address().as_str(), || {
            self.database.swap(request)
        })
        .await
    }

    async fn scan(&self, request: &Scan) -> Result<Vec<Entry>, Error> {
        self.pass("scan", "", || self.database.scan(request)).await
    }

    async fn remove(&self, request: &Remove) -> Result<u64, Error> {
        self.pass("remove", "", || self.database.remove(request))
            .await
    }

    async fn set_ttl(&self, request: &SetTtl) -> Result<bool, Error> {
        self.pass("set_ttl", request.address().as_str(), || {
            self.database.set_ttl(request)
        })
        .await
    }

    async fn sweep(&self) -> Result<(), Error> {
        self.pass("sweep", "", || self.database.sweep()).await
    }
}
