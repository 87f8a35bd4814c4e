//! Pruning, expiry and passes over many threads. They need none of the user's types, so the
//! command-line tool shares them with apps.
//!
//! None of them claims a thread. Each reads a head, and then writes only if the head still has that
//! version, so a call that came in between is never overwritten.

mod prune;
mod report;

use std::time::{Duration, SystemTime};

pub use self::report::Report;
pub(crate) use self::{
    prune::{Snapshots, prune},
    report::each_thread,
};
use crate::{
    error::{Error, ErrorKind},
    storage::{
        catalog::{Catalog, unless_unsupported},
        checkpoint::{Delete, Head, Status, ThreadId},
        runs::removal::{delete_remains, expire_card, has_work_ahead},
    },
};

/// How often to try a rewrite. A thread or an item that changes during every attempt counts as
/// busy.
pub(crate) const ATTEMPTS: usize = 3;

/// Whether nothing has been committed to the thread for `idle`, as of `now`.
pub(crate) fn is_idle(head: Head, idle: Duration, now: SystemTime) -> bool {
    now.duration_since(head.updated_at).unwrap_or_default() >= idle
}

/// Deletes an idle thread, unless a worker has yet to do something on it.
pub(crate) async fn expire(catalog: &Catalog, thread: &ThreadId, head: Head) -> Result<(), Error> {
    if unless_unsupported(has_work_ahead(catalog, thread, head).await)? {
        let message = "it has an unfinished run or a timer, so it was left alone";
        return Err(Error::new(ErrorKind::Busy, message));
    }
    delete_unchanged(catalog, thread, head).await
}

/// Deletes the thread unless it runs, or has changed since `head`.
pub(crate) async fn delete_unchanged(
    catalog: &Catalog,
    thread: &ThreadId,
    head: Head,
) -> Result<(), Error> {
    refuse_running(head)?;
    expire_card(catalog, thread).await?;
    let delete = Delete {
        thread: thread.clone(),
        expected: Some(head.version),
    };
    // A delete that is repeated after a lost answer finds nothing, so a missing head is a success.
    if !catalog.db.delete(&delete).await? && catalog.db.head(thread).await?.is_some() {
        return Err(changed_meanwhile());
    }
    unless_unsupported(delete_remains(catalog, thread).await)
}

pub(crate) fn refuse_running(head: Head) -> Result<(), Error> {
    if head.status == Status::Running {
        let message = "a call is running on it; try again when that has ended";
        return Err(Error::new(ErrorKind::Busy, message));
    }
    Ok(())
}

pub(crate) fn changed_meanwhile() -> Error {
    Error::new(
        ErrorKind::Busy,
        "another call changed it meanwhile, so it was left alone; try again",
    )
}
