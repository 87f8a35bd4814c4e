//! The storage of threads: the [`Checkpointer`] trait, and what its implementors need.
//!
//! A thread is stored as an append-only log of opaque *records*, numbered without a gap, and a
//! *head*. The [`Head`] holds the thread's status and its [`Version`], which each write compares
//! and swaps. A backend stores those and knows nothing of what the records mean.
//!
//! ```
//! use stategraph::{checkpoint::{Checkpointer, ThreadId}, prelude::*};
//! # fn reply(_: &MessagesState) {}
//! # graph! { Chat<MessagesState> { nodes { reply } START -> reply -> END; } }
//!
//! # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
//! let backend = Memory::new();
//! let app = Chat::new().with_checkpointer(backend.clone());
//! app.thread("a").invoke(Message::user("Hi")).await?.done()?;
//!
//! let head = backend.head(&ThreadId::new("a")?).await?.unwrap();
//! assert_eq!(head.status(), Status::Done);
//! # Ok(()) }
//! ```
//!
//! # Writing a checkpointer
//!
//! Each request carries the rule that decides it, such as [`Commit::outcome_without_writing`]. A
//! backend reads the thread's [`StoredHead`], applies that rule and writes, all in one atomic
//! operation. Two terms recur in the rules. A *lease* is the time for which a running call holds
//! its thread. An *incarnation* tells a log from a deleted or replaced log with the same id.
//!
//! This checkpointer has every required method, and passes the suite of the feature `conformance`.
//! In yours, a transaction or a conditional write takes the place of the lock, and the database's
//! clock takes the place of `now()`.
//!
//! ```
//! use std::{collections::BTreeMap, sync::Mutex, time::SystemTime};
//!
//! use stategraph::{Error, async_trait, checkpoint::*};
//!
//! #[derive(Default)]
//! struct Shelf(Mutex<BTreeMap<ThreadId, (StoredHead, Vec<Record>)>>);
//!
//! fn now() -> SystemTime {
//!     SystemTime::now()
//! }
//!
//! fn record((sequence, bytes): (u64, &[u8])) -> Record {
//!     Record::new(sequence, bytes.to_vec())
//! }
//!
//! #[async_trait]
//! impl Checkpointer for Shelf {
//!     async fn head(&self, thread: &ThreadId) -> Result<Option<Head>, Error> {
//!         Ok(self.0.lock().unwrap().get(thread).map(|(head, _)| head.as_of(now())))
//!     }
//!
//!     async fn read(&self, read: &Read) -> Result<Vec<Record>, Error> {
//!         let threads = self.0.lock().unwrap();
//!         let found = threads
//!             .get(read.thread())
//!             .filter(|(head, _)| head.version.incarnation == read.incarnation());
//!         let log = found.into_iter().flat_map(|(_, log)| log);
//!         let wanted = log.filter(|record| read.sequences().contains(&record.sequence()));
//!         Ok(wanted.cloned().collect())
//!     }
//!
//!     async fn commit(&self, commit: &Commit) -> Result<Committed, Error> {
//!         let mut threads = self.0.lock().unwrap();
//!         let current = threads.get(commit.thread()).map(|(head, _)| *head);
//!         let version = current.map(|head| head.version);
//!         if let Some(outcome) = commit.outcome_without_writing(version) {
//!             return Ok(outcome);
//!         }
//!         let mut log = threads.remove(commit.thread()).map_or_else(Vec::new, |(_, log)| log);
//!         log.extend(commit.records().map(record));
//!         threads.insert(commit.thread().clone(), (commit.head(current, now()), log));
//!         Ok(Committed::Stored)
//!     }
//!
//!     async fn replace(&self, replace: &Replace) -> Result<Committed, Error> {
//!         let mut threads = self.0.lock().unwrap();
//!         let current = threads.get(replace.thread()).map(|(head, _)| head.version);
//!         if let Some(outcome) = replace.outcome_without_writing(current) {
//!             return Ok(outcome);
//!         }
//!         let log = replace.records().map(record).collect();
//!         threads.insert(replace.thread().clone(), (replace.head(), log));
//!         Ok(Committed::Stored)
//!     }
//!
//!     async fn renew(&self, renew: &Renew) -> Result<bool, Error> {
//!         let mut threads = self.0.lock().unwrap();
//!         let held = threads.get_mut(renew.thread()).filter(|(head, _)| renew.applies_to(*head));
//!         Ok(held.map(|(head, _)| head.lease_ends_at = now() + renew.lease()).is_some())
//!     }
//!
//!     async fn list(&self, list: &List) -> Result<Vec<(ThreadId, Head)>, Error> {
//!         let threads = self.0.lock().unwrap();
//!         let heads = threads.iter().map(|(id, (head, _))| (id.clone(), head.as_of(now())));
//!         let included = heads.filter(|(id, head)| list.includes(id, *head));
//!         Ok(included.take(list.limit().unwrap_or(usize::MAX)).collect())
//!     }
//!
//!     async fn delete(&self, delete: &Delete) -> Result<bool, Error> {
//!         let mut threads = self.0.lock().unwrap();
//!         let is_meant = threads
//!             .get(delete.thread())
//!             .is_some_and(|(head, _)| delete.applies_to(head.version));
//!         Ok(is_meant && threads.remove(delete.thread()).is_some())
//!     }
//! }
//!
//! #[tokio::main]
//! async fn main() {
//! #   #[cfg(feature = "conformance")]
//!     stategraph::conformance::check_checkpointer(Shelf::default()).await.unwrap();
//! }
//! ```
//!
//! Pass it to `with_checkpointer` as it is, or in an `Arc` or a `Box`. [`Checkpointer`] has the
//! rules that every backend must keep. Queued runs, timers, apps' names and metadata also need the
//! two methods for [rows].
//!
//! # Writing a wrapper
//!
//! A wrapper implements [`Checkpointer`] and passes each request on to another backend. To change
//! the bytes, as `Encrypted` does, use [`Commit::map_records`] and [`Replace::map_records`] on the
//! way in, and [`Record::new`] on the way out. For rows, use [`WriteRow::with_bytes`] and
//! [`FoundRow::with_bytes`].
//!
//! Pass on `write_row` and `find_rows` too. A wrapper that leaves them out hides the database's
//! rows, so deleting a thread through it leaves the thread's runs and metadata behind.

mod commit;
pub(crate) mod head;
mod request;
pub mod rows;

use std::sync::Arc;

use async_trait::async_trait;

use self::rows::{FindRows, FoundRow, WriteRow};
pub use self::{
    commit::{Commit, Committed, Replace},
    head::{Head, StoredHead, ThreadId, Version},
    request::{Delete, List, Read, Record, Renew},
};
pub(crate) use self::{head::Status, internal::Internal, request::first_missing};
use crate::error::Error;

/// A database of threads. Implement it under [`#[async_trait]`](macro@crate::async_trait), and
/// report failures with [`Error::storage`], whose source may be a string.
///
/// Calls on one thread must act as if one came after the other, from whichever process they come.
/// Callers may drop any of these futures. The operation must then take place wholly or not at all.
///
/// The [module's documentation](crate::checkpoint) has a complete implementation.
///
/// # Rules
///
/// - Keep a [`StoredHead`] as columns, with [`Status::name`] and [`Status::from_name`], or whole
///   through serde.
/// - A thread's id is up to 512 bytes of any UTF-8, NUL included, and ids are equal only if their
///   bytes are. So an id cannot serve as the name of a file.
/// - The numbers of a [`Version`] use all 63 bits, so a double cannot hold them.
/// - A record may be empty or as large as 256 MiB, and `Encrypted` adds 54 bytes to that. One write
///   may have thousands of records, and cloning a request copies them.
/// - If the database's answer to a write is lost, send the write again, since a repeat succeeds. If
///   the repeat conflicts, the first try may have been stored, so return an error and not
///   [`Committed::Conflict`].
///
/// # What later releases may add
///
/// A backend or a wrapper that is right today stays right without a change. The same holds for
/// [`Store`](crate::storage::store::Store).
///
/// - No method will be added that you must implement. A new one has a default, which uses only the
///   methods that you implement or answers that it cannot help. So a wrapper that does not forward
///   it may be slower, or fail a new call with a clear error, and is never bypassed.
/// - A request gains a field only if it is right to ignore it. Whatever is a new condition, or must
///   be stored, comes as a new method.
/// - An answer gains only parts that may be left out. [`StoredHead`], [`Version`] and [`Committed`]
///   gain none.
/// - The sizes that a backend must take are not raised. A [`Status`] may be added.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a checkpointer",
    label = "not a checkpointer",
    note = "pass `Memory::new()`, or a database once it is open, as in `Sqlite::open(path).await?`"
)]
#[async_trait]
pub trait Checkpointer: Send + Sync + 'static {
    /// The thread's head, if it has one. It is [as of](StoredHead::as_of) now, by the database's
    /// clock.
    async fn head(&self, thread: &ThreadId) -> Result<Option<Head>, Error>;

    /// The records that `read` asks for and the thread has, in order. They are never a mix of two
    /// logs.
    async fn read(&self, read: &Read) -> Result<Vec<Record>, Error>;

    /// Appends records and moves the head, atomically, unless [`Commit::outcome_without_writing`]
    /// says otherwise.
    async fn commit(&self, commit: &Commit) -> Result<Committed, Error>;

    /// Swaps the whole log and the head, atomically, unless [`Replace::outcome_without_writing`]
    /// says otherwise. The first record of the new log need not be number 1.
    async fn replace(&self, replace: &Replace) -> Result<Committed, Error>;

    /// Moves the end of the lease if `renew` [applies](Renew::applies_to), and says whether it did.
    async fn renew(&self, renew: &Renew) -> Result<bool, Error>;

    /// The threads that `list` asks for, in byte order of id.
    async fn list(&self, list: &List) -> Result<Vec<(ThreadId, Head)>, Error>;

    /// Removes the thread's head and all its records if `delete` [applies](Delete::applies_to), and
    /// says whether it did.
    async fn delete(&self, delete: &Delete) -> Result<bool, Error>;

    /// Stores or deletes a [row](rows) together with its tags, atomically, unless
    /// [`WriteRow::outcome_without_writing`] says otherwise.
    ///
    /// Without this and [`find_rows`](Self::find_rows), queued runs, timers, call ids, apps' names
    /// and threads' metadata fail with [`Unsupported`](crate::ErrorKind::Unsupported).
    async fn write_row(&self, _write: &WriteRow) -> Result<Committed, Error> {
        Err(rows::unsupported())
    }

    /// The [rows] that `find` asks for, in byte order of tag. Each is as one write left it. A
    /// search must never miss a tag that a concurrent write keeps.
    async fn find_rows(&self, _find: &FindRows) -> Result<Vec<FoundRow>, Error> {
        Err(rows::unsupported())
    }

    /// Apps keep no thread of a `Memory` decoded between calls, so that tests meet every failure to
    /// decode.
    #[doc(hidden)]
    fn is_memory(&self, _: Internal) -> bool {
        false
    }

    /// Whether this is one of our backends, whose futures neither block nor care which runtime
    /// polls them. Its leases are then renewed from our own thread.
    #[doc(hidden)]
    fn is_built_in(&self, _: Internal) -> bool {
        false
    }

    /// Whether the database gets only ciphertext.
    #[doc(hidden)]
    fn encrypts_threads(&self, _: Internal) -> bool {
        false
    }
}

mod internal {
    /// No other crate can name it, so none can call or override a method that takes it.
    pub struct Internal;
}

macro_rules! forward_through {
    ($($pointer:ident),*) => {$(
        #[async_trait]
        impl<T: Checkpointer + ?Sized> Checkpointer for $pointer<T> {
            async fn head(&self, thread: &ThreadId) -> Result<Option<Head>, Error> {
                T::head(self, thread).await
            }

            async fn read(&self, read: &Read) -> Result<Vec<Record>, Error> {
                T::read(self, read).await
            }

            async fn commit(&self, commit: &Commit) -> Result<Committed, Error> {
                T::commit(self, commit).await
            }

            async fn replace(&self, replace: &Replace) -> Result<Committed, Error> {
                T::replace(self, replace).await
            }

            async fn renew(&self, renew: &Renew) -> Result<bool, Error> {
                T::renew(self, renew).await
            }

            async fn list(&self, list: &List) -> Result<Vec<(ThreadId, Head)>, Error> {
                T::list(self, list).await
            }

            async fn delete(&self, delete: &Delete) -> Result<bool, Error> {
                T::delete(self, delete).await
            }

            async fn write_row(&self, write: &WriteRow) -> Result<Committed, Error> {
                T::write_row(self, write).await
            }

            async fn find_rows(&self, find: &FindRows) -> Result<Vec<FoundRow>, Error> {
                T::find_rows(self, find).await
            }

            fn is_memory(&self, _: Internal) -> bool {
                T::is_memory(self, Internal)
            }

            fn is_built_in(&self, _: Internal) -> bool {
                T::is_built_in(self, Internal)
            }

            fn encrypts_threads(&self, _: Internal) -> bool {
                T::encrypts_threads(self, Internal)
            }
        }
    )*};
}

forward_through!(Arc, Box);
