//! Loads every thread as a resume would, and writes nothing.

use super::Threads;
use crate::{
    checkpoint::{Head, List, ThreadId, pages::ThreadPages},
    error::{Error, ErrorKind},
    state::GraphState,
};

#[derive(Clone, Debug, Default)]
pub(crate) struct Findings {
    pub(crate) checked: usize,
    pub(crate) partly_checked: usize,
    pub(crate) errors: Vec<Error>,
}

impl<S: GraphState> Threads<S> {
    /// Holds one thread at a time, and leaves the hot ones alone.
    pub(crate) async fn check(&self, after: Option<ThreadId>, max_errors: usize) -> Result<Findings, Error> {
        let (mut findings, mut pages) = (Findings::default(), ThreadPages::new(List { after, ..List::default() }));
        while let Some(page) = pages.next(&*self.store).await? {
            for (thread, head) in page {
                if findings.errors.len() >= max_errors {
                    return Ok(findings);
                }
                // The listed head is stale if the thread was pruned or deleted since.
                let checked = match self.check_one(&thread, Some(head)).await {
                    Err(_) => self.read(&thread, |head| self.check_one(&thread, head)).await,
                    checked => checked,
                };
                match checked.map_err(|error| error.on_thread(thread.as_str())) {
                    Ok(met_untyped) => findings.partly_checked += usize::from(met_untyped),
                    Err(error) => {
                        // A database that is down ends the check, instead of failing every thread in turn.
                        if error.kind() == ErrorKind::Storage {
                            self.store.list(&List { limit: Some(1), ..List::default() }).await?;
                        }
                        findings.errors.push(error);
                    }
                }
                findings.checked += 1;
                tokio::task::coop::consume_budget().await;
            }
        }
        Ok(findings)
    }

    async fn check_one(&self, thread: &ThreadId, head: Option<Head>) -> Result<bool, Error> {
        let Some(head) = head else { return Ok(false) };
        self.fit(&mut self.reader(thread, head).latest().await?)
    }
}
