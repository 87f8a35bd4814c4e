//! A database that counts what it is asked.

use std::{
    mem,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use stategraph::{
    Database, Error, async_trait,
    checkpoint::{
        Checkpointer, Commit, Committed, Delete, Head, List, Read, Record, Renew, Replace,
        ThreadId,
        rows::{FindRows, FoundRow, WriteRow},
    },
};

#[derive(Default)]
pub struct Meter {
    pub writes: u32,
    /// How long each read took.
    pub read_times: Vec<Duration>,
}

#[derive(Clone)]
pub struct Metered {
    database: Database,
    meter: Arc<Mutex<Meter>>,
}

impl Metered {
    pub fn new(database: Database) -> Self {
        Self {
            database,
            meter: Arc::default(),
        }
    }

    /// What was counted since the last time.
    pub fn take(&self) -> Meter {
        mem::take(&mut self.meter.lock().unwrap())
    }

    async fn writing<T>(&self, operation: impl Future<Output = T>) -> T {
        self.meter.lock().unwrap().writes += 1;
        operation.await
    }

    async fn reading<T>(&self, operation: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let answer = operation.await;
        self.meter.lock().unwrap().read_times.push(began.elapsed());
        answer
    }
}

#[async_trait]
impl Checkpointer for Metered {
    async fn head(&self, thread: &ThreadId) -> Result<Option<Head>, Error> {
        self.reading(self.database.head(thread)).await
    }

    async fn read(&self, read: &Read) -> Result<Vec<Record>, Error> {
        self.reading(self.database.read(read)).await
    }

    async fn list(&self, list: &List) -> Result<Vec<(ThreadId, Head)>, Error> {
        self.reading(self.database.list(list)).await
    }

    async fn find_rows(&self, find: &FindRows) -> Result<Vec<FoundRow>, Error> {
        self.reading(self.database.find_rows(find)).await
    }

    async fn commit(&self, commit: &Commit) -> Result<Committed, Error> {
        self.writing(self.database.commit(commit)).await
    }

    async fn replace(&self, replace: &Replace) -> Result<Committed, Error> {
        self.writing(self.database.replace(replace)).await
    }

    async fn renew(&self, renew: &Renew) -> Result<bool, Error> {
        self.writing(self.database.renew(renew)).await
    }

    async fn delete(&self, delete: &Delete) -> Result<bool, Error> {
        self.writing(self.database.delete(delete)).await
    }

    async fn write_row(&self, write: &WriteRow) -> Result<Committed, Error> {
        self.writing(self.database.write_row(write)).await
    }
}
