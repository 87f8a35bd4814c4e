//! Loads every thread as a resume would, and writes nothing.

use super::Threads;
use crate::{
    checkpoint::{Head, List, ThreadId},
    error::{Error, ErrorKind},
    state::GraphState,
};

/// Heads that are listed at a time.
const PAGE: usize = 100;

#[derive(Clone, Debug, Default)]
pub(crate) struct Findings {
    pub(crate) checked: u64,
    pub(crate) partly_checked: u64,
    pub(crate) failures: Vec<Error>,
}

impl<S: GraphState> Threads<S> {
    /// Holds one thread at a time, and leaves the hot ones alone.
    pub(crate) async fn check(&self, after: Option<ThreadId>, max_failures: usize) -> Result<Findings, Error> {
        let (mut findings, mut list) = (Findings::default(), List { status: None, after, limit: Some(PAGE) });
        loop {
            let page = self.store.list(&list).await?;
            let is_last = page.len() < PAGE;
            for (thread, head) in page {
                if findings.failures.len() >= max_failures {
                    return Ok(findings);
                }
                // The listed head is stale if the thread was pruned or deleted since.
                let checked = match self.check_one(&thread, Some(head)).await {
                    Err(_) => self.read(&thread, |head| self.check_one(&thread, head)).await,
                    checked => checked,
                };
                match checked.map_err(|error| error.on_thread(thread.as_str())) {
                    Ok(met_untyped) => findings.partly_checked += u64::from(met_untyped),
                    Err(error) if error.kind() == ErrorKind::Storage => return Err(error),
                    Err(error) => findings.failures.push(error),
                }
                findings.checked += 1;
                list.after = Some(thread);
                tokio::task::coop::consume_budget().await;
            }
            if is_last {
                return Ok(findings);
            }
        }
    }

    async fn check_one(&self, thread: &ThreadId, head: Option<Head>) -> Result<bool, Error> {
        let Some(head) = head else { return Ok(false) };
        self.fit(&mut self.reader(thread, head).latest().await?)
    }
}
