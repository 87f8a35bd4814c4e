//! Keeps the rows of runs in line with their threads' logs. Nothing here needs a user's types.
//!
//! The log is the truth. A run has begun once the log's last call has its id, and has ended once
//! that call's stop mark says so. Two rules make a run apply once:
//!
//! 1. Before another call claims the thread, the row of the last call is [settled](settle). So a
//!    run that is not the log's last has either ended in its row, or has not begun.
//! 2. Whoever begins a run reads the head first and the row second, and claims the thread only at
//!    the version of that head. So the answer cannot be out of date.
//!
//! A row is due from its arrival until it has ended. A crash at any point therefore leaves a row
//! that some worker looks at again.

pub(crate) mod cancel;
pub(crate) mod enqueue;
pub(crate) mod list;
pub(crate) mod removal;
pub(crate) mod settle;
pub(crate) mod standing;

use self::{settle::row_of_call, standing::Standing};
use crate::{
    error::{Error, ErrorKind},
    storage::{
        catalog::{Catalog, check_name, row::Found, run::StoredRun},
        checkpoint::ThreadId,
    },
};

/// The run with this id, which must exist. A direct call that has no row yet is read from the log,
/// and has the position 0.
pub(crate) async fn find(
    catalog: &Catalog,
    thread: &ThreadId,
    id: &str,
) -> Result<Found<StoredRun>, Error> {
    check_name("the run's id", id)?;
    let mut run = catalog.run(thread, id).await?;
    if run.is_none() {
        run = direct_call(catalog, thread, id).await?;
    }
    run.filter(|run| !run.is_deleted).ok_or_else(|| {
        let message = format!(
            "it has no run {id:?}; check the id, or raise `with_run_retention` if the run has \
             expired"
        );
        Error::new(ErrorKind::UnknownRun, message)
    })
}

async fn direct_call(
    catalog: &Catalog,
    thread: &ThreadId,
    id: &str,
) -> Result<Option<Found<StoredRun>>, Error> {
    let standing = Standing::read(&*catalog.db, thread).await?;
    let Some(standing) = standing.filter(|standing| standing.run_named(id).is_some()) else {
        // The call may have got its row, and been followed by another, since the first look.
        return catalog.run(thread, id).await;
    };
    let run = row_of_call(catalog, standing.metadata.as_deref()).map(|run| StoredRun {
        stage: standing.stage(),
        ..run
    });
    let run = run.filter(|run| !run.has_expired(catalog.clock.now_ms()));
    Ok(run.map(|content| Found {
        revision: 0,
        content,
    }))
}
