//! Threads, with the graph's own type erased: loading them, claiming them, and running calls on
//! them.

mod acquire;
mod action;
mod admission;
mod amend;
mod answers;
mod builder;
pub(crate) mod busy;
mod call;
mod check;
mod ending;
pub(crate) mod enqueue;
#[cfg(feature = "from-langgraph")]
pub(crate) mod erased;
pub(crate) mod follow;
pub(crate) mod fork;
mod given_up;
pub(crate) mod history;
mod hot;
mod jump;
mod lazy_state;
mod load;
mod metadata;
pub(crate) mod outcome;
mod prepare;
mod prune;
mod queue;
pub(crate) mod rebuild;
mod report;
pub(crate) mod request;
mod reservation;
mod resume;
mod start;
mod streak;
mod typed_call;
mod untyped;
pub(crate) mod view;

use std::{sync::Arc, time::Duration};

use tokio::sync::Mutex as AsyncMutex;

pub(crate) use self::{
    action::{Action, Amendment},
    hot::HotThreads,
    jump::Onward,
};
use self::{
    load::{LoadedThread, LogReader},
    queue::ThreadQueues,
    view::CheckpointView,
};
use crate::{
    engine::{ctx::answer::QuestionTypes, graph::node_types::GraphTypes, migrate::Migration},
    error::{Error, ErrorKind},
    limits::DEFAULT_MAX_RECOVERIES,
    state::GraphState,
    storage::{
        catalog::Catalog,
        checkpoint::{Checkpointer, Head, Internal, Status, ThreadId},
        log::reread::retry_if_replaced,
        runs::removal::delete_thread,
    },
};

const DEFAULT_LEASE: Duration = Duration::from_secs(30);
const DEFAULT_HOT_THREADS: usize = 1_024;

/// An app's threads. Its clones share the cache of hot threads and the queues of calls. The `S` of
/// its methods is always the state of the app's graph.
#[derive(Clone)]
pub(crate) struct Threads {
    pub(crate) catalog: Arc<Catalog>,
    graph: Arc<dyn GraphTypes>,
    pub(crate) lease: Duration,
    pub(crate) questions: QuestionTypes,
    pub(crate) hot: Arc<HotThreads>,
    queues: Arc<ThreadQueues>,
    pub(crate) max_recoveries: u32,
    /// Held by a recovery that is its thread's last.
    last_tries: Arc<AsyncMutex<()>>,
}

impl Threads {
    pub(crate) fn new(checkpointer: Arc<dyn Checkpointer>, graph: Arc<dyn GraphTypes>) -> Self {
        let hot = Arc::new(HotThreads::new(if checkpointer.is_memory(Internal) {
            0
        } else {
            DEFAULT_HOT_THREADS
        }));
        let catalog = Catalog {
            type_name: graph.tables().name,
            ..Catalog::new(checkpointer)
        };
        Self {
            catalog: Arc::new(catalog),
            graph,
            lease: DEFAULT_LEASE,
            questions: QuestionTypes::ready(),
            hot,
            queues: Arc::default(),
            max_recoveries: DEFAULT_MAX_RECOVERIES,
            last_tries: Arc::default(),
        }
    }

    fn reader<'a>(&'a self, thread: &'a ThreadId, head: Head) -> LogReader<'a> {
        LogReader {
            catalog: &self.catalog,
            thread,
            head,
        }
    }

    /// Migrates the begun step to this graph, and says whether the step holds values whose types
    /// only a running node knows.
    fn migrate<S: GraphState>(&self, loaded: &mut LoadedThread<S>) -> Result<bool, Error> {
        let mut migration = Migration::new(&self.questions, 0);
        migration.root(
            &*self.graph,
            loaded.state.value.clone(),
            &mut loaded.latest.next,
            &mut loaded.journal,
        )?;
        Ok(migration.met_untyped)
    }

    /// Makes `loaded` ready to be run from.
    fn migrated<S: GraphState>(
        &self,
        mut loaded: LoadedThread<S>,
    ) -> Result<LoadedThread<S>, Error> {
        self.migrate(&mut loaded)?;
        Ok(loaded)
    }

    /// Runs `read` against one head. If the thread is deleted or pruned meanwhile, it runs again.
    pub(crate) async fn read<T, F>(
        &self,
        thread: &ThreadId,
        read: impl Fn(Option<Head>) -> F,
    ) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        retry_if_replaced(&*self.catalog.db, thread, read).await
    }

    /// The thread at `head`, for a call that will change it. A hot thread leaves the cache, so that
    /// the call owns the state and need not copy it.
    async fn take<S: GraphState>(
        &self,
        thread: &ThreadId,
        head: Option<Head>,
    ) -> Result<LoadedThread<S>, Error> {
        let Some(head) = head else {
            return Ok(LoadedThread::empty());
        };
        let reader = self.reader(thread, head);
        let loaded = match self.hot.take(thread) {
            Some((version, loaded)) if version == head.version => return Ok(loaded),
            Some((version, earlier)) => Box::pin(reader.latest_since(version, earlier)).await?,
            None => reader.latest().await?,
        };
        self.migrated(loaded)
    }

    /// The thread at `head`, for reading. It stays in the cache, or is put there.
    async fn share<S: GraphState>(
        &self,
        thread: &ThreadId,
        head: Head,
    ) -> Result<LoadedThread<S>, Error> {
        if let Some(loaded) = self.hot.share(thread, head.version) {
            return Ok(loaded);
        }
        let loaded = self.take(thread, Some(head)).await?;
        let shared = loaded.share();
        self.hot.put(thread, head.version, loaded);
        Ok(shared)
    }

    /// Fails if a call could not load the thread.
    pub(crate) async fn check_loads<S: GraphState>(&self, thread: &ThreadId) -> Result<(), Error> {
        self.peek::<S>(thread, None).await.map(drop)
    }

    /// Lets a call that was just dropped store what it had, so that its caller reads the result.
    async fn until_released(&self, thread: &ThreadId) {
        self.queues.until_released(thread, self.lease).await;
    }

    pub(crate) async fn status(&self, thread: &ThreadId) -> Result<Option<Status>, Error> {
        self.until_released(thread).await;
        let head = self.catalog.db.head(thread).await?;
        Ok(head.map(|head| head.status))
    }

    /// The thread as it stands, with its status, or as it stood at the checkpoint `at`.
    async fn peek<S: GraphState>(
        &self,
        thread: &ThreadId,
        at: Option<u64>,
    ) -> Result<(LoadedThread<S>, Option<Status>), Error> {
        self.until_released(thread).await;
        self.read(thread, |head| async move {
            match (head, at) {
                (None, None) => Ok((LoadedThread::empty(), None)),
                (None, Some(_)) => Err(unknown_thread()),
                (Some(head), Some(id)) => Ok((self.reader(thread, head).at(id).await?, None)),
                (Some(head), None) => Ok((self.share(thread, head).await?, Some(head.status))),
            }
        })
        .await
    }

    pub(crate) async fn view<S: GraphState>(
        &self,
        thread: &ThreadId,
        at: Option<u64>,
    ) -> Result<CheckpointView<S>, Error> {
        let (mut loaded, status) = self.peek(thread, at).await?;
        loaded.state.reset_transient();
        CheckpointView::of(&loaded, status)
    }

    pub(crate) async fn delete(&self, thread: &ThreadId) -> Result<bool, Error> {
        // An app without a name covers all threads, here as in its lists and their expiry.
        if self.catalog.name.is_some() {
            self.catalog.check_card(thread).await?;
        }
        self.hot.forget(thread);
        delete_thread(&self.catalog, thread).await
    }
}

pub(crate) fn unknown_thread() -> Error {
    Error::new(
        ErrorKind::UnknownThread,
        "it has no checkpoint; check the id, or start the thread with `invoke`",
    )
}
