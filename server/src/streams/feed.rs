//! The runs of a thread, one after another, for as long as a client follows it.

use std::{
    collections::HashSet,
    time::{Duration, SystemTime},
};

use stategraph::{RunInfo, RunStatus};
use tokio::{sync::watch, time::timeout};

use crate::{
    base::{refusal::ApiResult, shared::Shared},
    resources::run,
};

/// How late a run is noticed that another server has stored.
const POLLING: Duration = Duration::from_millis(500);

pub(crate) struct RunFeed {
    key: String,
    news: watch::Receiver<()>,
    /// The ids of the runs that have been found.
    known: HashSet<String>,
    /// Those not yet given out, oldest first, each with whether it was there before the client.
    waiting: Vec<(RunInfo, bool)>,
}

impl RunFeed {
    /// The thread need not exist yet.
    pub(crate) async fn open(shared: &Shared, key: String) -> ApiResult<Self> {
        let mut feed = Self {
            news: shared.new_runs.of(&key).subscribe(),
            key,
            known: HashSet::new(),
            waiting: Vec::new(),
        };
        feed.find_new(shared, true).await?;
        Ok(feed)
    }

    /// The number of the newest run that it has found, and not yet given out.
    pub(crate) fn newest_number(&self) -> u64 {
        self.waiting.last().map_or(0, |(run, _)| run.number())
    }

    async fn find_new(&mut self, shared: &Shared, is_earlier: bool) -> ApiResult<()> {
        let mut found = Vec::new();
        let mut query = shared.directory.runs(&self.key).limit(1);
        'paging: while let page = query.clone().await?
            && let Some(last) = page.last()
        {
            query = query.after(last.cursor()).limit(64);
            for run in page {
                if !self.known.insert(run.id().to_owned()) {
                    break 'paging;
                }
                found.push((run, is_earlier));
            }
        }
        self.waiting.extend(found.into_iter().rev());
        Ok(())
    }

    /// The next run that has begun or is about to, and whether it was there before the client.
    pub(crate) async fn next(&mut self, shared: &Shared) -> ApiResult<(RunInfo, bool)> {
        loop {
            self.find_new(shared, false).await?;
            let now = SystemTime::now();
            let has_begun = |run: &RunInfo| run.status() != RunStatus::Queued;
            let is_ready = |run: &RunInfo| run.due_at().is_none_or(|due| due <= now);
            let first = |wanted: &dyn Fn(&RunInfo) -> bool| {
                self.waiting.iter().position(|(run, _)| wanted(run))
            };
            let Some(place) = first(&has_begun).or_else(|| first(&is_ready)) else {
                _ = timeout(POLLING, self.news.changed()).await;
                continue;
            };
            let (found, is_earlier) = self.waiting.remove(place);
            // It may have been deleted, or rolled back.
            if run::look_up(shared, &self.key, found.id()).await?.is_some() {
                return Ok((found, is_earlier));
            }
        }
    }
}
