//! The one way from the server to whatever carries out its runs.

use std::pin::Pin;

use stategraph::{
    Error, RunStatus, Worker, async_trait,
    json::{Call, JsonApp},
};

/// Ends when the server shuts down.
pub type Shutdown = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Takes a server's runs, and sees to it that they are carried out. Each method's default uses the
/// database's own queue. Whoever dispatches them, the server reads runs and their events from the
/// database.
#[async_trait]
pub trait Dispatcher: Send + Sync + 'static {
    /// Stores the call as a run. It always has an id, and a repeat of that must store nothing.
    async fn enqueue(&self, app: &JsonApp, thread: &str, call: Call) -> Result<(), Error> {
        app.enqueue(thread, call).await.map(drop)
    }

    /// Returns once it is certain that the run will be cancelled, or rolled back.
    async fn ask_to_cancel(
        &self,
        app: &JsonApp,
        thread: &str,
        run: &str,
        rolls_back: bool,
    ) -> Result<(), Error> {
        app.ask_to_cancel(thread, run, rolls_back).await
    }

    /// The same, and returns the status that the run has ended with.
    async fn cancel(
        &self,
        app: &JsonApp,
        thread: &str,
        run: &str,
        rolls_back: bool,
    ) -> Result<RunStatus, Error> {
        app.cancel(thread, run, rolls_back).await
    }

    /// Carries out runs until `shutdown`, and then hands them over. `worker` has all the server's
    /// graphs, and gives each run its context and its user's store.
    async fn work(&self, worker: Worker, shutdown: Shutdown) -> Result<(), Error> {
        worker.run_until(shutdown).await
    }
}

pub(crate) struct OwnQueue;

impl Dispatcher for OwnQueue {}
