//! Finds what is due and may never have reached an app's dispatcher, and posts it.
//!
//! A process may die between storing a run and posting it, the dispatcher may be down or lose its
//! data, and a direct call that dies posts nothing. The app's workers take turns at looking, through
//! a document that says how far they have got. So a backlog is not posted by each of them, or at
//! each look.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::SWEPT_AT_ONCE;
use crate::{
    error::{Error, ErrorKind},
    storage::{
        catalog::{Catalog, pages::RowPages, run::URGENT, tags},
        checkpoint::{List, Status, ThreadId, rows::FoundRow},
        documents::{Document, Documents},
        log::pages::ThreadPages,
        runs::removal::sweep,
    },
    util::join::try_join_in_groups,
};

/// The time between two looks, and how long something has to be due before it counts as overdue.
const INTERVAL_MS: u64 = 5_000;
/// How often all that is overdue is posted, and not only what has become so since the last look.
const ROUND_MS: u64 = 300_000;
/// How long the other workers leave a look to the one that has begun it.
const LEASE_MS: u64 = 30_000;
const PAGE_ROWS: usize = 256;

const PROGRAM: &str = "stategraph";
const FOLDER: &str = "lookouts";

/// This is a stored format.
#[derive(Default, Serialize, Deserialize)]
struct LookoutState {
    next_look_ms: u64,
    next_round_ms: u64,
    /// What was due before this time has been posted in this round.
    posted_ms: u64,
}

/// Looks out until it is dropped. It ends only if the database could never keep runs.
pub(crate) async fn look_out(catalog: &Catalog) -> Error {
    let documents = Documents::new(catalog.db.clone(), PROGRAM);
    loop {
        match look(catalog, &documents).await {
            Ok(()) => {}
            Err(error) if error.kind() == ErrorKind::Unsupported => return error,
            Err(error) => {
                tracing::warn!(target: "stategraph", "the worker cannot post what is overdue: {error:#}");
            }
        }
        sleep(Duration::from_millis(INTERVAL_MS)).await;
    }
}

async fn look(catalog: &Catalog, documents: &Documents) -> Result<(), Error> {
    let stored = documents.get(FOLDER, catalog.app_name()).await?;
    let progress = stored
        .unwrap_or_else(|| Document::new(FOLDER, catalog.app_name(), LookoutState::default()));
    let now_ms = catalog.clock.now_ms();
    // A time beyond any lease comes from a clock that was wrong.
    if (now_ms + 1..=now_ms + 2 * LEASE_MS).contains(&progress.value.next_look_ms) {
        return Ok(());
    }
    let mut look = Look {
        catalog,
        documents,
        progress,
    };
    if !look.keep_others_off(LEASE_MS).await? {
        return Ok(());
    }
    let posted = look.post_all(now_ms).await;
    // Half an interval, so that this worker's own next look is not too early.
    look.keep_others_off(INTERVAL_MS / 2).await?;
    sweep(catalog, SWEPT_AT_ONCE).await?;
    posted
}

struct Look<'a> {
    catalog: &'a Catalog,
    documents: &'a Documents,
    progress: Document<LookoutState>,
}

impl Look<'_> {
    /// Stores the progress. Returns false if another worker has taken the look over.
    async fn keep_others_off(&mut self, time_ms: u64) -> Result<bool, Error> {
        self.progress.value.next_look_ms = self.catalog.clock.now_ms() + time_ms;
        self.documents.put(&mut self.progress).await
    }

    async fn post_all(&mut self, now_ms: u64) -> Result<(), Error> {
        let progress = &mut self.progress.value;
        if !(now_ms + 1..=now_ms + ROUND_MS).contains(&progress.next_round_ms) {
            progress.next_round_ms = now_ms + ROUND_MS;
            progress.posted_ms = 0;
        }
        self.post_rows(&self.catalog.cancellations().await?).await?;
        self.post_abandoned().await?;

        let overdue_ms = now_ms.saturating_sub(INTERVAL_MS);
        let start = tags::number(self.progress.value.posted_ms.max(URGENT + 1));
        let due = RowPages::new([tags::due(self.catalog.app_name())], PAGE_ROWS);
        let mut overdue = due.after(Some(&start)).up_to(overdue_ms);
        while let page = overdue.next(&*self.catalog.db).await?
            && let Some(last) = page.last()
        {
            self.post_rows(&page).await?;
            if let Some((due_ms, _)) = tags::split_number(&last.tag) {
                self.progress.value.posted_ms = due_ms;
            }
            if !self.keep_others_off(LEASE_MS).await? {
                return Ok(());
            }
        }
        self.progress.value.posted_ms = overdue_ms + 1;
        Ok(())
    }

    async fn post_rows(&self, rows: &[FoundRow]) -> Result<(), Error> {
        let keys = rows.iter().flat_map(|row| tags::split_key(&row.key));
        let mut threads = Vec::from_iter(keys.map(|(thread, _)| thread));
        threads.sort();
        threads.dedup();
        let posts = threads
            .iter()
            .map(|thread| self.post_unless_running(thread));
        try_join_in_groups(posts.collect()).await.map(drop)
    }

    /// A run is due until it has ended, so most of what is overdue is just a long run.
    async fn post_unless_running(&self, thread: &ThreadId) -> Result<(), Error> {
        let head = self.catalog.db.head(thread).await;
        if matches!(head, Ok(Some(head)) if head.status == Status::Running) {
            return Ok(());
        }
        self.post(thread).await
    }

    async fn post_abandoned(&self) -> Result<(), Error> {
        let mut abandoned = ThreadPages::new(List {
            status: Some(Status::Abandoned),
            ..List::default()
        });
        while let Some(page) = abandoned.next(&*self.catalog.db).await? {
            for (thread, _) in page {
                let is_ours = match self.catalog.card(&thread).await {
                    Ok(card) => card.and_then(|card| card.content.name) == self.catalog.name,
                    // A card that cannot be read must not hide the other threads.
                    Err(_) => false,
                };
                if is_ours {
                    self.post(&thread).await?;
                }
            }
        }
        Ok(())
    }

    async fn post(&self, thread: &ThreadId) -> Result<(), Error> {
        match self.catalog.posting(thread) {
            Some(posting) => posting.await,
            None => Ok(()),
        }
    }
}
