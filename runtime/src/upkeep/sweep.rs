//! Does one thing to many threads.

use crate::{
    checkpoint::{
        Checkpointer, Head, List, ThreadId,
        pages::{self, ThreadPages},
    },
    error::{Error, ErrorKind},
};

/// What a pass over many threads did. One thread's error does not end the pass.
#[derive(Clone, Debug, Default)]
#[must_use = "some threads may have failed; look at `errors()`"]
pub struct Sweep {
    changed: usize,
    skipped: usize,
    errors: Vec<Error>,
}

impl Sweep {
    /// The number of threads that were pruned, deleted or resumed without an error.
    pub fn changed(&self) -> usize {
        self.changed
    }

    /// The number of threads that were left alone because another call had them.
    pub fn skipped(&self) -> usize {
        self.skipped
    }

    /// One for each thread that failed. [`Error::thread`] says which.
    pub fn errors(&self) -> &[Error] {
        &self.errors
    }

    /// `result` says whether the thread was changed.
    pub(crate) fn count(&mut self, thread: &ThreadId, result: Result<bool, Error>) {
        match result {
            Ok(is_changed) => self.changed += usize::from(is_changed),
            Err(error) if matches!(error.kind(), ErrorKind::Busy | ErrorKind::NotAbandoned) => self.skipped += 1,
            Err(error) => self.errors.push(error.on_thread(thread.as_str())),
        }
    }

    /// Fails if the database is down, or every thread after this one would wait out its timeout.
    pub(crate) async fn count_or_stop(
        &mut self,
        store: &dyn Checkpointer,
        thread: &ThreadId,
        result: Result<bool, Error>,
    ) -> Result<(), Error> {
        if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Storage) {
            pages::probe(store).await?;
        }
        self.count(thread, result);
        Ok(())
    }
}

/// Runs `work` on each thread in turn.
pub(crate) async fn sweep<F>(
    store: &dyn Checkpointer,
    list: List,
    mut work: impl FnMut(ThreadId, Head) -> F,
) -> Result<Sweep, Error>
where
    F: Future<Output = Result<bool, Error>>,
{
    let (mut sweep, mut pages) = (Sweep::default(), ThreadPages::new(list));
    while let Some(page) = pages.next(store).await? {
        for (thread, head) in page {
            sweep.count_or_stop(store, &thread, work(thread.clone(), head).await).await?;
        }
    }
    Ok(sweep)
}
