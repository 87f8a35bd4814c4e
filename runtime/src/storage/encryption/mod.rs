//! Encrypts threads and items before they reach their database. Needs the feature `encryption`.
//!
//! ```
//! use stategraph::{Memory, encryption::{Encrypted, Key}, store::StoreHandle};
//!
//! # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
//! let database = Memory::new();
//! let key = Key::generate()?;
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
mod rows;

use async_trait::async_trait;

use self::envelope::{KeyRing, Location};
pub use self::key::Key;
use crate::{
    error::Error,
    storage::{
        checkpoint::{
            Checkpointer, Commit, Committed, Delete, Head, Internal, List, Read, Record, Renew,
            Replace, ThreadId,
            rows::{FindRows, FoundRow, WriteRow},
        },
        store::{Entry, Nearest, Remove, Scan, SetTtl, Store, Swap, Write},
        upkeep::Report,
    },
};

/// Wraps the checkpointer or store `D`, and seals each record, each run, each thread's metadata and
/// each item's value with XChaCha20-Poly1305.
///
/// The database then holds no readable state, message, question, answer, error, metadata, or name
/// of a node or field.
///
/// # What stays visible
///
/// - Of a thread: its id, status and time of last change, the number and size of its records, and
///   which record is the latest snapshot.
/// - Of its runs: the app's name, each run's id, status, size and times, and when the next timer is
///   due.
/// - Of metadata: which threads share a value, but not that value or its key.
/// - Of the server's users: their ids, which are part of their threads' ids and their items'
///   namespaces, how many assistants and crons each user has, and when a cron is due.
/// - Of an item: its namespace, key, size, times and expiry.
/// - All of an item's embedding, so that the database can rank it. Much of a text can be recovered
///   from its embedding, so put sensitive items `unindexed()`.
///
/// Temporal sees no more than that. Listing all threads, reading their statuses and deleting them
/// need no key.
///
/// # Tampering
///
/// A value decrypts only in the place that it was written for: its thread and record number, or its
/// namespace and key. A value that was changed or moved is refused. Someone who can write to the
/// database can still delete data, change a status, cut off a thread's latest records, or put back
/// a value that was once in the same place.
///
/// # Errors
///
/// | The stored data | [`ErrorKind`](crate::ErrorKind) |
/// |---|---|
/// | Needs a key that the program lacks, whose id the error gives | `MissingEncryptionKey` |
/// | Is encrypted, and is read without `Encrypted` | `MissingEncryptionKey` |
/// | Is not encrypted, and is read with `Encrypted` | `NotEncrypted` |
/// | Was damaged, altered or moved | `Decode` |
///
/// None of these errors changes a thread. A `put` does not read the item that it replaces, so it
/// succeeds under any key.
#[derive(Clone, Debug)]
pub struct Encrypted<D> {
    database: D,
    keys: KeyRing,
}

impl<D> Encrypted<D> {
    /// Writes and reads with `key`. What is stored under another key, or under none, is refused.
    pub fn new(database: D, key: Key) -> Self {
        let keys = KeyRing {
            writing: key,
            reading: Vec::new(),
            reads_unencrypted: false,
        };
        Self { database, keys }
    }

    /// Also reads what `key` sealed: an old key, or one that other workers may already write with.
    #[must_use]
    pub fn with_read_key(mut self, key: Key) -> Self {
        self.keys.reading.push(key);
        self
    }

    /// Also reads what is not encrypted, for a database that was in use before. Until this is taken
    /// out again, whoever can write to the database can forge a record.
    #[must_use]
    pub fn with_unencrypted_reads(mut self) -> Self {
        self.keys.reads_unencrypted = true;
        self
    }

    /// Seals every thread with the key that writes, each in one atomic swap, while calls go on. So
    /// are its metadata, its runs and their kept events, each of which counts in the report.
    /// Histories, checkpoint ids, statuses and times stay as they are. It can be stopped and run
    /// again. A running thread is skipped, so the old key is needed until the report [is
    /// complete](Report::is_complete).
    ///
    /// It holds one thread in memory at a time. A running thread counts as `skipped()` in the
    /// report.
    ///
    /// # Errors
    /// [`Storage`](crate::ErrorKind::Storage) if the database fails. The errors of single threads
    /// are in the [`Report`].
    pub async fn rotate_threads(&self) -> Result<Report, Error>
    where
        D: Checkpointer,
    {
        rotation::threads(&self.database, &self.keys).await
    }

    /// Seals every item with the key that writes, each in one atomic swap, while calls go on. Their
    /// embeddings and times stay as they are.
    ///
    /// An item's bytes are replaced only if they are still those that were read, so this undoes no
    /// put, delete or change of expiry.
    ///
    /// # Errors
    /// As for [`rotate_threads`](Self::rotate_threads).
    pub async fn rotate_items(&self) -> Result<Report, Error>
    where
        D: Store,
    {
        rotation::items(&self.database, &self.keys).await
    }
}

impl KeyRing {
    fn open_entries(&self, mut entries: Vec<Entry>) -> Result<Vec<Entry>, Error> {
        for entry in &mut entries {
            self.open(Location::Item(&entry.address), &mut entry.bytes)?;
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
            let location = Location::Record(read.thread(), record.sequence);
            self.keys.open(location, &mut record.bytes)?;
        }
        Ok(records)
    }

    // A repeated commit gets other nonces, which is harmless: it is known by its version, not by
    // its bytes.
    async fn commit(&self, commit: &Commit) -> Result<Committed, Error> {
        let seal = |sequence, bytes: &[u8]| {
            self.keys
                .seal(Location::Record(commit.thread(), sequence), bytes)
        };
        self.database.commit(&commit.map_records(seal)?).await
    }

    async fn replace(&self, replace: &Replace) -> Result<Committed, Error> {
        let seal = |sequence, bytes: &[u8]| {
            self.keys
                .seal(Location::Record(replace.thread(), sequence), bytes)
        };
        self.database.replace(&replace.map_records(seal)?).await
    }

    async fn renew(&self, renew: &Renew) -> Result<bool, Error> {
        self.database.renew(renew).await
    }

    async fn list(&self, list: &List) -> Result<Vec<(ThreadId, Head)>, Error> {
        self.database.list(list).await
    }

    async fn delete(&self, delete: &Delete) -> Result<bool, Error> {
        self.database.delete(delete).await
    }

    async fn write_row(&self, write: &WriteRow) -> Result<Committed, Error> {
        self.database
            .write_row(&rows::seal(&self.keys, write)?)
            .await
    }

    async fn find_rows(&self, find: &FindRows) -> Result<Vec<FoundRow>, Error> {
        rows::find(&self.database, &self.keys, find).await
    }

    fn is_memory(&self, _: Internal) -> bool {
        self.database.is_memory(Internal)
    }

    fn is_built_in(&self, _: Internal) -> bool {
        self.database.is_built_in(Internal)
    }

    fn encrypts_threads(&self, _: Internal) -> bool {
        true
    }
}

#[async_trait]
impl<D: Store> Store for Encrypted<D> {
    fn encrypts_items(&self, _: Internal) -> bool {
        true
    }

    async fn write(&self, write: &Write) -> Result<(), Error> {
        let location = Location::Item(write.address());
        let sealed = Write {
            address: write.address.clone(),
            bytes: self.keys.seal(location, write.bytes())?,
            vector: write.vector.clone(),
            ttl: write.ttl,
        };
        self.database.write(&sealed).await
    }

    // The caller expects plain text, and the database can compare only ciphertext. So this compares
    // the plain text itself, and then swaps against the ciphertext that it read, which fails if the
    // entry has changed in between.
    async fn swap(&self, swap: &Swap) -> Result<bool, Error> {
        let location = Location::Item(swap.address());
        let Some(stored) = self.database.scan(&swap.scan()).await?.pop() else {
            return Ok(false);
        };
        let mut plain = stored.bytes.clone();
        self.keys.open(location, &mut plain)?;
        if plain != swap.expected {
            return Ok(false);
        }
        let sealed = swap.with_bytes(stored.bytes, self.keys.seal(location, swap.bytes())?);
        self.database.swap(&sealed).await
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, Error> {
        let entries = self.database.scan(scan).await?;
        if scan.wants_bytes() {
            self.keys.open_entries(entries)
        } else {
            Ok(entries)
        }
    }

    async fn remove(&self, remove: &Remove) -> Result<u64, Error> {
        self.database.remove(remove).await
    }

    async fn set_ttl(&self, set: &SetTtl) -> Result<bool, Error> {
        self.database.set_ttl(set).await
    }

    async fn sweep(&self) -> Result<(), Error> {
        self.database.sweep().await
    }

    async fn nearest(&self, nearest: &Nearest) -> Result<Option<Vec<Entry>>, Error> {
        let found = self.database.nearest(nearest).await?;
        found
            .map(|entries| self.keys.open_entries(entries))
            .transpose()
    }
}
