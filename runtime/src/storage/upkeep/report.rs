//! Does one thing to many threads, and tells how that went.

use std::fmt;

use crate::{
    error::{Error, ErrorKind},
    storage::{
        catalog::Catalog,
        checkpoint::{Checkpointer, Head, ThreadId},
        listing::{ListPages, Listed, ThreadQuery},
        log::pages::probe,
    },
};

/// What a pass over many threads or items did: pruning, expiry, recovery, a check or a change of
/// key.
///
/// One thread's error does not end a pass, but a database that is down does. A report displays as
/// its counts, and a line for each error.
#[derive(Clone, Debug, Default)]
#[must_use = "some threads or items may have failed or been skipped; look at `is_complete()` or \
              `errors()`"]
pub struct Report {
    visited: usize,
    changed: usize,
    skipped: usize,
    pub(crate) partly_checked: usize,
    errors: Vec<Error>,
}

impl Report {
    /// Whether no thread or item was skipped and none failed.
    pub fn is_complete(&self) -> bool {
        self.skipped == 0 && self.errors.is_empty()
    }

    /// How many threads or items were looked at, whatever came of it.
    pub fn visited(&self) -> usize {
        self.visited
    }

    /// How many were pruned, deleted, resumed or rewritten without an error.
    pub fn changed(&self) -> usize {
        self.changed
    }

    /// How many were left alone because another call had them.
    pub fn skipped(&self) -> usize {
        self.skipped
    }

    /// How many passed [`check_threads`](crate::App::check_threads) but hold a value whose type
    /// only a running node knows: the result of a [`once`](crate::Ctx::once), the inside of an
    /// [`invoke_within`](crate::Runnable::invoke_within), or a question that the app has no
    /// [`with_question`](crate::App::with_question) for.
    ///
    /// These threads are safe if none of those types has changed. Otherwise they may fail when they
    /// resume.
    pub fn partly_checked(&self) -> usize {
        self.partly_checked
    }

    /// An error for each thread or item that failed. [`Error::thread_id`] says which thread, and
    /// the message which item.
    pub fn errors(&self) -> &[Error] {
        &self.errors
    }

    /// Counts one thread or item. `result` says whether it was changed.
    pub(crate) fn count(&mut self, result: Result<bool, Error>) {
        // The thread of an app with another name is none of this pass's business.
        if result
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::WrongApp)
        {
            return;
        }
        self.visited += 1;
        match result {
            Ok(is_changed) => self.changed += usize::from(is_changed),
            Err(error) if matches!(error.kind(), ErrorKind::Busy | ErrorKind::NotAbandoned) => {
                self.skipped += 1
            }
            Err(error) => self.errors.push(error),
        }
    }

    /// Counts one thread, but fails if the database is down. Otherwise every later thread would
    /// wait out its timeout.
    pub(crate) async fn count_or_stop(
        &mut self,
        checkpointer: &dyn Checkpointer,
        thread: &ThreadId,
        result: Result<bool, Error>,
    ) -> Result<(), Error> {
        if let Err(error) = &result
            && error.kind() == ErrorKind::Storage
        {
            probe(checkpointer).await?;
        }
        self.count(result.map_err(|error| error.on_thread(thread.as_str())));
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            visited,
            changed,
            skipped,
            partly_checked,
            errors,
        } = self;
        write!(
            f,
            "visited: {visited}, changed: {changed}, skipped: {skipped}, failed: {}",
            errors.len()
        )?;
        if *partly_checked > 0 {
            write!(f, ", checked only in part: {partly_checked}")?;
        }
        for error in errors {
            write!(f, "\n{error}")?;
        }
        Ok(())
    }
}

/// Runs `work` in turn on each thread that `query` asks for. It says whether it changed the thread.
pub(crate) async fn each_thread<F>(
    catalog: &Catalog,
    query: &ThreadQuery,
    mut work: impl FnMut(ThreadId, Head) -> F,
) -> Result<Report, Error>
where
    F: Future<Output = Result<bool, Error>>,
{
    let mut report = Report::default();
    let mut pages = ListPages::new(catalog, query)?;
    while let Some(page) = pages.next().await? {
        for Listed { thread, head, .. } in page {
            let result = match head {
                Ok(head) => work(thread.clone(), head).await,
                Err(damaged) => Err(damaged),
            };
            report.count_or_stop(&*catalog.db, &thread, result).await?;
        }
    }
    Ok(report)
}
