//! Encrypts threads and items before they reach their database. Needs the feature `encryption`.
//!
//! ```
//! use stategraph::{Memory, encryption::{Encrypted, Key}, store::StoreHandle};
//!
//! # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
//! let (database, key) = (Memory::new(), Key::generate()?);
//! let store = StoreHandle::new(Encrypted::new(database.clone(), key));
//! store.put(["users", "ada"], "phone", "555-0100").await?;
//!
//! assert_eq!(store.get::<String>(["users", "ada"], "phone").await?.unwrap(), "555-0100");
//! assert!(StoreHandle::new(database).item(["users", "ada"], "phone").await.is_err());
//! # Ok(()) }
//! ```

mod envelope;
mod key;
mod rotation;

use std::time::Duration;

use async_trait::async_trait;

use self::envelope::{Keys, Place};
pub use self::{key::Key, rotation::Rotation};
use crate::{
    checkpoint::{Checkpointer, Commit, Committed, Delete, Head, List, Read, Record, Replace, ThreadId},
    error::Error,
    store::{Address, Entry, Nearest, Scan, Span, Store, Write},
};

/// A checkpointer or store that seals each record and each item's value with XChaCha20-Poly1305.
///
/// Thread ids, namespaces, items' keys, embeddings, sizes, times and statuses stay visible to the database.
#[derive(Clone, Debug)]
pub struct Encrypted<D> {
    database: D,
    keys: Keys,
}

impl<D> Encrypted<D> {
    /// Writes and reads with `key`. What is stored under another key, or under none, is refused.
    pub fn new(database: D, key: Key) -> Self {
        Self { database, keys: Keys { writing: key, reading: Vec::new(), reads_unencrypted: false } }
    }

    /// Also reads what `key` sealed: an old key, or one that other workers may already write with.
    #[must_use]
    pub fn with_read_key(mut self, key: Key) -> Self {
        self.keys.reading.push(key);
        self
    }

    /// Also reads what is not encrypted, for a database that was in use before. Until this is taken out again,
    /// whoever can write to the database can forge a record.
    #[must_use]
    pub fn with_unencrypted_reads(mut self) -> Self {
        self.keys.reads_unencrypted = true;
        self
    }

    /// Seals every thread with the key that writes, each in one atomic swap, while calls go on. Histories, checkpoint
    /// ids, statuses and times stay as they are. It can be stopped and run again.
    ///
    /// # Errors
    /// [`Storage`](crate::ErrorKind::Storage) if the database fails. Other trouble is in [`Rotation::failures`].
    pub async fn rotate_threads(&self) -> Result<Rotation, Error>
    where
        D: Checkpointer,
    {
        rotation::threads(&self.database, &self.keys).await
    }

    /// Seals every item with the key that writes. Items keep their embedding, expiry and time of creation, and count
    /// as updated. **Run it while nothing else writes items**: it can undo a put or a delete of the same moment.
    ///
    /// # Errors
    /// As for [`rotate_threads`](Self::rotate_threads).
    pub async fn rotate_items(&self) -> Result<Rotation, Error>
    where
        D: Store,
    {
        rotation::items(&self.database, &self.keys).await
    }
}

impl Keys {
    fn seal_records(
        &self,
        thread: &ThreadId,
        records: &mut dyn Iterator<Item = (u64, &[u8])>,
    ) -> Result<Vec<Vec<u8>>, Error> {
        records.map(|(sequence, bytes)| self.seal(Place::Record(thread, sequence), bytes)).collect()
    }

    fn open_entries(&self, mut entries: Vec<Entry>) -> Result<Vec<Entry>, Error> {
        for entry in &mut entries {
            self.open(Place::Item(&entry.address), &mut entry.bytes)?;
        }
        Ok(entries)
    }
}

#[async_trait]
impl<D: Checkpointer> Checkpointer for Encrypted<D> {
    async fn head(&self, thread: &ThreadId) -> Result<Option<Head>, Error> {
        self.database.head(thread).await
    }

    async fn read(&self, read: &Read) -> Result<Vec<Record>, Error> {
        let mut records = self.database.read(read).await?;
        for record in &mut records {
            self.keys.open(Place::Record(read.thread(), record.sequence), &mut record.bytes)?;
        }
        Ok(records)
    }

    // A repeated commit gets other nonces, which is harmless: it is known by its version, not by its bytes.
    async fn commit(&self, commit: &Commit) -> Result<Committed, Error> {
        let records = self.keys.seal_records(commit.thread(), &mut commit.records())?;
        self.database.commit(&Commit { thread: commit.thread.clone(), records, ..*commit }).await
    }

    async fn replace(&self, replace: &Replace) -> Result<Committed, Error> {
        let records = self.keys.seal_records(replace.thread(), &mut replace.records())?;
        self.database.replace(&Replace { thread: replace.thread.clone(), records, ..*replace }).await
    }

    async fn renew(&self, thread: &ThreadId, epoch: u64, lease: Duration) -> Result<bool, Error> {
        self.database.renew(thread, epoch, lease).await
    }

    async fn list(&self, list: &List) -> Result<Vec<(ThreadId, Head)>, Error> {
        self.database.list(list).await
    }

    async fn delete(&self, delete: &Delete) -> Result<bool, Error> {
        self.database.delete(delete).await
    }

    fn keeps_threads_hot(&self) -> bool {
        self.database.keeps_threads_hot()
    }
}

#[async_trait]
impl<D: Store> Store for Encrypted<D> {
    async fn write(&self, write: &Write) -> Result<(), Error> {
        let bytes = self.keys.seal(Place::Item(write.address()), write.bytes())?;
        let (address, vector) = (write.address.clone(), write.vector.clone());
        self.database.write(&Write { address, bytes, vector, ..*write }).await
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, Error> {
        let entries = self.database.scan(scan).await?;
        if scan.wants_bytes() { self.keys.open_entries(entries) } else { Ok(entries) }
    }

    async fn remove(&self, span: &Span) -> Result<u64, Error> {
        self.database.remove(span).await
    }

    async fn expire(&self, address: &Address, ttl: Option<Duration>) -> Result<bool, Error> {
        self.database.expire(address, ttl).await
    }

    async fn sweep(&self) -> Result<(), Error> {
        self.database.sweep().await
    }

    async fn nearest(&self, nearest: &Nearest) -> Result<Option<Vec<Entry>>, Error> {
        self.database.nearest(nearest).await?.map(|entries| self.keys.open_entries(entries)).transpose()
    }
}
