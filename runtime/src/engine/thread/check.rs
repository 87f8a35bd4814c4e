//! Loads every thread as a resume would, and writes nothing.

use super::Threads;
use crate::{
    error::Error,
    state::GraphState,
    storage::{
        checkpoint::{Head, ThreadId},
        listing::{ListPages, Listed, ThreadQuery},
        upkeep::Report,
    },
};

impl Threads {
    /// Holds one thread at a time, and leaves the hot ones alone.
    pub(crate) async fn check<S: GraphState>(
        &self,
        after: Option<String>,
        max_errors: usize,
    ) -> Result<Report, Error> {
        let mut report = Report::default();
        let query = ThreadQuery {
            app: self.catalog.name.clone(),
            after,
            ..ThreadQuery::default()
        };
        let mut pages = ListPages::new(&self.catalog, &query)?;
        while let Some(page) = pages.next().await? {
            for Listed { thread, head, .. } in page {
                if report.errors().len() >= max_errors {
                    return Ok(report);
                }
                let mut checked = match head {
                    Ok(head) => self.check_one::<S>(&thread, Some(head)).await,
                    Err(error) => Err(error),
                };
                if checked.is_err() {
                    // The listed head is stale if the thread was pruned or deleted since.
                    checked = self
                        .read(&thread, |head| self.check_one::<S>(&thread, head))
                        .await;
                }
                report.partly_checked += usize::from(matches!(checked, Ok(true)));
                report
                    .count_or_stop(&*self.catalog.db, &thread, checked.map(|_| false))
                    .await?;
                tokio::task::coop::consume_budget().await;
            }
        }
        Ok(report)
    }

    /// Loads a thread that is in `db`, and not in this app's database.
    #[cfg(feature = "from-langgraph")]
    pub(crate) async fn check_in<S: GraphState>(
        &self,
        db: std::sync::Arc<dyn crate::storage::checkpoint::Checkpointer>,
        thread: &ThreadId,
    ) -> Result<(), Error> {
        let head = db.head(thread).await?;
        let mut elsewhere = self.clone();
        std::sync::Arc::make_mut(&mut elsewhere.catalog).db = db;
        elsewhere.check_one::<S>(thread, head).await.map(drop)
    }

    /// Says whether the thread holds values that only a running node can check.
    async fn check_one<S: GraphState>(
        &self,
        thread: &ThreadId,
        head: Option<Head>,
    ) -> Result<bool, Error> {
        let Some(head) = head else { return Ok(false) };
        self.migrate(&mut self.reader(thread, head).latest::<S>().await?)
    }
}
