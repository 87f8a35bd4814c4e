//! The storage of threads: the [`Checkpointer`] trait, and what its implementors need.
//!
//! A thread is an append-only log of opaque records, numbered without a gap, and a [`Head`]. A backend stores those and
//! knows nothing else; what the records mean is written once, above it.

pub(crate) mod claim;
mod head;
pub(crate) mod log;
pub(crate) mod notes;
mod pack;
pub(crate) mod pages;
pub(crate) mod record;
mod request;
mod rewrite;
pub(crate) mod skim;
mod span;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;

pub use self::{
    head::{Head, Status, ThreadId, Version},
    request::{Commit, Committed, Delete, List, Read, Record, Replace},
};
use crate::error::Error;

/// A database of threads. Report its failures with [`Error::storage`].
///
/// Callers may drop any of these futures. The operation must then take place wholly or not at all.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a checkpointer",
    label = "not a checkpointer",
    note = "pass `Memory::new()`, or a database once it is open, as in `Sqlite::open(path).await?`"
)]
#[async_trait]
pub trait Checkpointer: Send + Sync + 'static {
    /// The thread's head, if it has one. A lapsed lease, by the store's clock, reads as [`Status::Abandoned`].
    async fn head(&self, thread: &ThreadId) -> Result<Option<Head>, Error>;

    /// The records that `read` asks for.
    async fn read(&self, read: &Read) -> Result<Vec<Record>, Error>;

    /// Appends records and moves the head, atomically, unless [`Commit::outcome_without_writing`] says otherwise.
    async fn commit(&self, commit: &Commit) -> Result<Committed, Error>;

    /// Swaps the whole log and the head, atomically, unless [`Replace::outcome_without_writing`] says otherwise.
    async fn replace(&self, replace: &Replace) -> Result<Committed, Error>;

    /// Makes the lease end `lease` from now if the thread is running under `epoch`, and says whether it is.
    async fn renew(&self, thread: &ThreadId, epoch: u64, lease: Duration) -> Result<bool, Error>;

    /// The threads that `list` asks for, in byte order of id.
    async fn list(&self, list: &List) -> Result<Vec<(ThreadId, Head)>, Error>;

    /// Removes the thread's head and all its records, and says whether it did.
    async fn delete(&self, delete: &Delete) -> Result<bool, Error>;

    /// Whether apps keep recent threads decoded between calls, unless told otherwise.
    fn keeps_threads_hot(&self) -> bool {
        true
    }
}

#[async_trait]
impl<T: Checkpointer + ?Sized> Checkpointer for Arc<T> {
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

    async fn renew(&self, thread: &ThreadId, epoch: u64, lease: Duration) -> Result<bool, Error> {
        T::renew(self, thread, epoch, lease).await
    }

    async fn list(&self, list: &List) -> Result<Vec<(ThreadId, Head)>, Error> {
        T::list(self, list).await
    }

    async fn delete(&self, delete: &Delete) -> Result<bool, Error> {
        T::delete(self, delete).await
    }

    fn keeps_threads_hot(&self) -> bool {
        T::keeps_threads_hot(self)
    }
}
