//! The threads and runs of a database, whatever their graphs.

use std::{fmt, sync::Arc, time::SystemTime};

use serde_json::{Map, Value};

use super::app::on_thread;
use crate::{
    app::{RunList, ThreadInfo, ThreadList},
    engine::thread::{fork::copy, unknown_thread},
    error::{Error, ErrorKind},
    storage::{
        catalog::{Catalog, card::Card, check_name, pages::RowPages, run::RunStatus, tags},
        checkpoint::{Checkpointer, Commit, Committed, ThreadId},
        listing::Listed,
        runs::{
            self,
            list::RunInfo,
            removal::{delete_thread, hide_run},
        },
    },
    util::clock::to_micros,
};

/// All that can be done to threads and runs without their graph. It takes no heed of an app's
/// [name](crate::App::with_name), but expects every app to have one. Clones are cheap.
///
/// Each method fails with the checkpointer's error, and as its counterpart on a
/// [`Thread`](crate::Thread) does.
#[derive(Clone)]
pub struct Directory(Arc<Catalog>);

impl Directory {
    /// The directory of this database.
    pub fn new(checkpointer: impl Checkpointer) -> Self {
        Self(Arc::new(Catalog::new(Arc::new(checkpointer))))
    }

    /// Lists the threads. A page by metadata and [newest first](ThreadList::newest_first) costs the
    /// same however many there are.
    pub fn threads(&self) -> ThreadList {
        let mut list = ThreadList::new(self.0.clone());
        list.query.trusts_cards = true;
        list
    }

    /// One thread, if it exists. This does not read why it stopped.
    pub async fn thread(&self, thread: &str) -> Result<Option<ThreadInfo>, Error> {
        on_thread(thread, async |id| {
            let Some(head) = self.0.db.head(id).await? else {
                return Ok(None);
            };
            let listed = Listed {
                thread: id.clone(),
                head: Ok(head),
                card: self.0.card(id).await?.map(|card| card.content),
                cursor: thread.to_owned(),
            };
            Ok(Some(ThreadInfo::new(listed, None, None)))
        })
        .await
    }

    /// Creates a thread of no graph yet. The result is `false`, and nothing changes, if it exists.
    pub async fn create(&self, thread: &str, metadata: &Map<String, Value>) -> Result<bool, Error> {
        on_thread(thread, async |id| {
            // What is going to be refused must not create the thread.
            Card::check_metadata(metadata)?;
            let empty = Commit::after(id, None, Vec::new());
            if self.0.db.commit(&empty).await? == Committed::Conflict {
                return Ok(false);
            }
            self.merge(id, None, metadata).await?;
            Ok(true)
        })
        .await
    }

    /// Changes the metadata of a thread that exists, and makes it the newest.
    pub async fn set_metadata(
        &self,
        thread: &str,
        changes: &Map<String, Value>,
    ) -> Result<(), Error> {
        on_thread(thread, async |id| self.change(id, None, changes).await).await
    }

    /// The same, and gives the thread to the app with this name, as its first call there would.
    pub async fn assign(
        &self,
        thread: &str,
        name: &str,
        changes: &Map<String, Value>,
    ) -> Result<(), Error> {
        check_name("the app's name", name)?;
        on_thread(thread, async |id| {
            self.change(id, Some(name), changes).await
        })
        .await
    }

    async fn change(
        &self,
        thread: &ThreadId,
        name: Option<&str>,
        changes: &Map<String, Value>,
    ) -> Result<(), Error> {
        self.merge(thread, name, changes).await?;
        // Looking afterwards also finds a deletion that has come in between.
        if self.0.db.head(thread).await?.is_none() {
            self.0.align_card(thread).await?;
            return Err(unknown_thread());
        }
        Ok(())
    }

    async fn merge(
        &self,
        thread: &ThreadId,
        name: Option<&str>,
        changes: &Map<String, Value>,
    ) -> Result<(), Error> {
        let edit = |card: &mut Card| {
            if let Some(name) = name {
                let owner = card.name.get_or_insert_with(|| name.into());
                if owner != name {
                    let message =
                        format!("it belongs to {owner:?}; use another thread for {name:?}");
                    return Err(Error::new(ErrorKind::WrongApp, message));
                }
                name.clone_into(&mut card.graph);
            }
            card.active_micros = to_micros(SystemTime::now());
            card.merge_metadata(changes)
        };
        self.0.upsert_card(thread, edit).await.map(drop)
    }

    /// [Copies](crate::Thread::copy) a thread.
    pub async fn copy(&self, thread: &str, new_id: &str) -> Result<(), Error> {
        let target = ThreadId::new(new_id)?;
        on_thread(thread, async |id| copy(&self.0, id, &target).await).await
    }

    /// Deletes a thread with its metadata and runs, and says whether there was any of it.
    pub async fn delete(&self, thread: &str) -> Result<bool, Error> {
        on_thread(thread, async |id| delete_thread(&self.0, id).await).await
    }

    /// Lists a thread's runs.
    pub fn runs(&self, thread: &str) -> RunList {
        RunList::new(self.0.clone(), Some(thread.to_owned()))
    }

    /// Lists the runs of all threads.
    pub fn all_runs(&self) -> RunList {
        RunList::new(self.0.clone(), None)
    }

    /// One run.
    pub async fn run(&self, thread: &str, run: &str) -> Result<RunInfo, Error> {
        on_thread(thread, async |id| {
            let found = runs::find(&self.0, id, run).await?;
            RunInfo::read(&self.0, id, &found).await
        })
        .await
    }

    /// Makes a run that has ended unknown, and removes its events. What it wrote stays in the
    /// thread, and a repeat of its call id still applies nothing.
    pub async fn delete_run(&self, thread: &str, run: &str) -> Result<(), Error> {
        on_thread(thread, async |id| hide_run(&self.0, id, run).await).await
    }

    /// Whether a run of the thread is queued, running or sleeping.
    pub async fn has_unfinished_runs(&self, thread: &str) -> Result<bool, Error> {
        on_thread(thread, async |id| {
            let mut open = RowPages::new([tags::open_runs(id)], 1);
            Ok(!open.next(&*self.0.db).await?.is_empty())
        })
        .await
    }

    /// How many runs of all threads are queued or running. It stops counting at about `limit`.
    pub async fn count_queued_runs(&self, limit: usize) -> Result<usize, Error> {
        let mut pages = RowPages::new([tags::runs_in(RunStatus::Queued.name())], limit);
        let mut count = 0;
        while count < limit
            && let page = pages.next(&*self.0.db).await?
            && !page.is_empty()
        {
            count += page.len();
        }
        Ok(count)
    }
}

impl fmt::Debug for Directory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Directory").finish_non_exhaustive()
    }
}
