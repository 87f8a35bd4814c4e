//! The storage of threads: the [`Checkpointer`] trait, and what its implementors need.
//!
//! A thread is an append-only log of opaque records, numbered without a gap, and a [`Head`]. A
//! backend stores those and knows nothing else; what the records mean is written once, above it.
//! The manual's `docs/backends.md` has a whole one.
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
    /// says otherwise.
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

    /// The [rows] that `find` asks for, in byte order of tag. Each is as one write left it.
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
