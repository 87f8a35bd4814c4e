//! Lets an outside engine decide which worker looks at which thread, and when.
//!
//! By default, workers find their work by polling the database. With
//! [`App::with_dispatcher`](crate::App::with_dispatcher) they are handed it instead.
//! `stategraph-temporal` is such a dispatcher, and only who writes another needs this module.
//!
//! Runs, their order, their input and their events stay in the database, so a dispatcher carries
//! only the names of an app and a thread. It may repeat itself, and may hand a thread to two workers
//! at once. If it loses a post, the app's workers find what is overdue and post it again.

use std::{fmt, sync::Arc, time::Duration};

use async_trait::async_trait;

use super::json::Call;
use crate::{
    engine::worker::dispatched::Dispatched,
    error::Error,
    storage::{checkpoint::ThreadId, documents::Documents},
    util::future::BoxFuture,
};

/// Stores a call as a run of one app.
pub(super) type EnqueueCall =
    dyn Fn(ThreadId, Call) -> BoxFuture<'static, Result<String, Error>> + Send + Sync;

/// Hands the threads of apps to their workers.
#[async_trait]
pub trait Dispatcher: Send + Sync + 'static {
    /// Sees to it that some worker of `app` calls [`advance`](AppWorker::advance) for `thread`. A
    /// call that began before this post does not count.
    async fn post(&self, app: &str, thread: &str) -> Result<(), Error>;

    /// Hands threads to `worker` until it is [stopping](AppWorker::stopping), and returns once its
    /// calls have. An error ends the worker, so return one only if it could never work.
    async fn serve(&self, worker: AppWorker) -> Result<(), Error>;
}

#[async_trait]
impl<D: Dispatcher + ?Sized> Dispatcher for Arc<D> {
    async fn post(&self, app: &str, thread: &str) -> Result<(), Error> {
        D::post(self, app, thread).await
    }

    async fn serve(&self, worker: AppWorker) -> Result<(), Error> {
        D::serve(self, worker).await
    }
}

/// One app of a running [`Worker`](crate::Worker), as its [`Dispatcher`] sees it. Clones are cheap.
#[derive(Clone)]
pub struct AppWorker {
    pub(super) turns: Arc<Dispatched>,
    pub(super) enqueue: Arc<EnqueueCall>,
    pub(super) max_concurrent: usize,
}

impl AppWorker {
    /// The name under which the app posts.
    pub fn app(&self) -> &str {
        self.turns.runner.catalog().app_name()
    }

    /// The [worker's limit](crate::Worker::max_concurrent_threads), which all its apps share.
    /// Further calls of `advance` wait.
    pub fn max_concurrent_threads(&self) -> usize {
        self.max_concurrent
    }

    /// Does what is due on the thread: runs, timers, cancellations and recovery. It returns after
    /// how long it is to be called again, in any worker, or `None` if only after the next post.
    ///
    /// # Errors
    /// If another try, or a worker of another deploy, may do better. The error is logged. A run
    /// that fails is no error here.
    pub async fn advance(&self, thread: &str) -> Result<Option<Duration>, Error> {
        let advanced = self.turns.advance(&ThreadId::new(thread)?).await;
        advanced.inspect_err(|error| {
            tracing::warn!(
                target: "stategraph",
                thread,
                "the worker will try this thread again later: {error:#}"
            );
        })
    }

    /// Ends when the worker is to be handed nothing more.
    pub async fn stopping(&self) {
        self.turns.stopping().await;
    }

    /// As [`JsonApp::enqueue`](crate::json::JsonApp::enqueue), for the ticks of a schedule. It does
    /// not check the call's context.
    ///
    /// # Errors
    /// As that.
    pub async fn enqueue(&self, thread: &str, call: Call) -> Result<String, Error> {
        (self.enqueue)(ThreadId::new(thread)?, call).await
    }

    /// As [`JsonApp::documents`](crate::json::JsonApp::documents).
    pub fn documents(&self, program: &str) -> Documents {
        Documents::new(self.turns.runner.catalog().db.clone(), program)
    }
}

impl fmt::Debug for AppWorker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AppWorker").field(&self.app()).finish()
    }
}
