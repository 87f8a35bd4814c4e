//! The worker that carries out an app's stored runs.

use std::{fmt, future::ready, sync::Arc, time::Duration};

use super::{
    App, Supplies,
    dispatched_worker::{self, DispatchedApp},
    thread_ref::AppCore,
};
use crate::{
    engine::{
        graph::Graph,
        worker::{
            WorkerSettings,
            poller::Poller,
            runner::{AppRunner, ChooseStore, MakeContext, WorkerApp},
        },
    },
    error::{Error, ErrorKind, NodeError},
    limits::DEFAULT_MAX_CONCURRENT_THREADS,
    state::GraphState,
    storage::{catalog::check_name, runs::list::RunInfo},
};

impl<G: Graph, X> App<G, X> {
    /// A worker for this app, whose runs all get the app's context.
    pub fn worker(&self) -> Worker
    where
        X: Supplies<G::Context>,
    {
        let context = self.context.supply();
        Worker::new(
            &self.core,
            Box::new(move |_| Box::pin(ready(Ok(context.clone())))),
            None,
        )
    }

    /// A worker that makes the context of each run, usually from the run's
    /// [metadata](RunInfo::metadata).
    ///
    /// `make_context` is called whenever a worker is about to begin a run or go on with one, and
    /// workers that race for a run each call it. If it fails, a new run fails with that error, and
    /// one that has begun is tried again later.
    ///
    /// ```
    /// use stategraph::prelude::*;
    ///
    /// struct User(String);
    ///
    /// fn greet(_: &MessagesState, ctx: &Ctx<User>) -> MessagesStateUpdate {
    ///     MessagesState::update().messages(Message::assistant(format!("Hi, {}", ctx.context().0)))
    /// }
    /// # graph! { Door<MessagesState, User> { nodes { greet } START -> greet -> END; } }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
    /// let app = Door::new().with_checkpointer(Memory::new());
    /// let worker = app.worker_with(|run| async move {
    ///     let user = run.metadata().remove("user").ok_or("the run has no user")?;
    ///     Ok(User(serde_json::from_value(user)?))
    /// });
    /// tokio::spawn(worker.run_until(std::future::pending::<()>()));
    ///
    /// let call = app.thread("a").invoke(MessagesState::update()).metadata("user", "Ada");
    /// let chat = call.enqueue().await?.wait().await?.done()?;
    /// assert_eq!(chat.messages[0].text(), "Hi, Ada");
    /// # Ok(()) }
    /// ```
    pub fn worker_with<F>(
        &self,
        make_context: impl Fn(RunInfo) -> F + Send + Sync + 'static,
    ) -> Worker
    where
        F: Future<Output = Result<G::Context, NodeError>> + Send + 'static,
    {
        let make_context: Box<MakeContext<G::Context>> = Box::new(move |run| {
            let context = make_context(run);
            Box::pin(async { context.await.map(Arc::new) })
        });
        Worker::new(&self.core, make_context, None)
    }
}

/// Carries out queued runs, fires timers, and recovers the threads of runners that died. It comes
/// from [`App::worker`]. Any number of workers may share a database, in any processes.
///
/// A worker takes only the runs of its own apps, and other runs stay queued. It also removes
/// finished runs and their events once they are no longer [remembered](App::with_run_retention).
///
#[doc = super::example::post!()]
/// let database = Memory::new();
/// let post = Post::new().with_checkpointer(database.clone()).with_name("post");
/// let courier = Post::new().with_checkpointer(database).with_name("courier");
/// let run = courier.thread("a").invoke(Letter::update()).enqueue().await?;
///
/// // In a service, the future would be `tokio::signal::ctrl_c()` or the like.
/// let worker = post.worker().and(courier.worker()).max_concurrent_threads(8);
/// worker.run_until(run.wait()).await?;
/// # Ok(()) }
/// ```
///
/// # Timers
///
/// A timer is a [sleep](crate::Ctx::sleep), or a question's
/// [deadline](crate::Ctx::interrupt_timeout). Both work in subgraphs and tools.
///
/// - A timer fires once, and never early by the clock of the process that fires it. So keep the
///   clocks of your machines in step.
/// - A sleeping thread is `Paused` with the reason `Sleeping`, and its snapshot has `wakes_at()`.
///   If a question is open beside the sleep, the run ends as `Paused`, and a later run goes on.
/// - An answer that was queued before its deadline wins, however late a worker gets to it.
/// - Direct input or an update ends a sleep and cancels its run, whatever its `when_busy` says. It
///   goes before the runs that waited behind the sleep.
/// - To call a deadline off, drop its question with `update(..).go_to_end()`.
/// - On a thread that has failed, or was stopped or cancelled, timers wait for the next `resume`.
///
/// When a worker goes on with a thread that has no unfinished run, it makes a run of the kind
/// `Timer` or `Recovery`. Find that in [`Thread::runs`](crate::Thread::runs) to follow or cancel
/// it.
///
/// # Deploys
///
/// A run that needs a later version of the state waits for a worker that has it. Any other queued
/// run whose input or thread does not fit this worker's graph is left to other workers for one
/// [lease](App::with_lease). It then fails with [`ErrorKind::GraphChanged`], and the thread's next
/// run goes on.
#[derive(Clone)]
#[must_use = "a worker does nothing until `run_until` is awaited"]
pub struct Worker {
    runners: Vec<Arc<dyn WorkerApp>>,
    /// Those of the apps that have a dispatcher.
    dispatched: Vec<DispatchedApp>,
    settings: WorkerSettings,
}

impl Worker {
    pub(super) fn new<S: GraphState, C: Send + Sync + 'static>(
        app: &AppCore<S, C>,
        make_context: Box<MakeContext<C>>,
        choose_store: Option<Arc<ChooseStore>>,
    ) -> Self {
        let runner = Arc::new(AppRunner {
            program: app.program.clone(),
            threads: app.threads.clone(),
            settings: app.settings.clone(),
            make_context,
            choose_store,
            mismatches: Default::default(),
        });
        let dispatched = app.dispatch.as_ref().map(|dispatch| DispatchedApp {
            dispatcher: dispatch.dispatcher.clone(),
            enqueue: (dispatch.enqueuer)(app.clone(), dispatch.wiring),
            runner: runner.clone(),
        });
        Self {
            runners: vec![runner],
            dispatched: Vec::from_iter(dispatched),
            settings: WorkerSettings {
                max_concurrent: DEFAULT_MAX_CONCURRENT_THREADS,
                poll_interval: Duration::from_millis(100),
                grace: Duration::from_secs(20),
                after_run: None,
            },
        }
    }

    /// Serves the apps of `other` too. This worker's settings count for all. Either all the apps
    /// have a [dispatcher](App::with_dispatcher), or none has.
    pub fn and(mut self, other: Self) -> Self {
        self.runners.extend(other.runners);
        self.dispatched.extend(other.dispatched);
        self
    }

    /// Runs at most this many threads at a time, and at least one. A thread that sleeps or waits for
    /// an answer does not count. The default is [`DEFAULT_MAX_CONCURRENT_THREADS`].
    pub fn max_concurrent_threads(mut self, threads: usize) -> Self {
        self.settings.max_concurrent = threads.max(1);
        self
    }

    /// How often it asks the database what is due: every 100 milliseconds by default, and from one
    /// millisecond to an hour. That bounds how late it sees a timer, or a run or a cancellation from
    /// another process. It sees those of its own process at once. With a
    /// [dispatcher](App::with_dispatcher) it asks only for cancellations, and only while it is busy.
    pub fn poll_interval(mut self, interval: Duration) -> Self {
        self.settings.poll_interval =
            interval.clamp(Duration::from_millis(1), Duration::from_hours(1));
        self
    }

    /// How long running steps have to finish after the shutdown begins: 20 seconds by default.
    /// Their unfinished tasks are then dropped, and run again in another worker.
    pub fn shutdown_grace(mut self, time: Duration) -> Self {
        self.settings.grace = time;
        self
    }

    /// Has `hook` called for each run that ends in this worker, as for metrics. It is not called
    /// after a crash, for a run that is rolled back, or for one that is cancelled while no worker runs
    /// it.
    pub fn after_run(mut self, hook: impl Fn(&RunInfo) + Send + Sync + 'static) -> Self {
        self.settings.after_run = Some(Arc::new(hook));
        self
    }

    /// Works until `shutdown` ends, or each app's [control](App::with_control) has signalled. It
    /// then begins nothing more, hands its runs over to other workers, and returns.
    ///
    /// The runs are tasks of the current tokio runtime. If this future is dropped they are dropped
    /// too, and other workers go on with them.
    ///
    /// # Errors
    /// Only if it could never work: [`ErrorKind::Unsupported`](crate::ErrorKind::Unsupported), or
    /// [`ErrorKind::InvalidOption`](crate::ErrorKind::InvalidOption) for its apps' names or
    /// dispatchers. It outlasts a database that is down, and logs a warning for that and for each
    /// run that fails.
    pub async fn run_until(self, shutdown: impl IntoFuture) -> Result<(), Error> {
        self.check_names()?;
        if self.dispatched.len() == self.runners.len() {
            let serving =
                dispatched_worker::serve(&self.dispatched, &self.settings, shutdown.into_future());
            return Box::pin(serving).await;
        }
        if !self.dispatched.is_empty() {
            let message = "only some of the worker's apps have a dispatcher; give each one, or \
                           serve the others from a worker of their own";
            return Err(Error::new(ErrorKind::InvalidOption, message));
        }
        let mut poller = Poller::new(self.runners, self.settings);
        let result = tokio::select! {
            biased;
            _ = shutdown.into_future() => Ok(()),
            result = poller.poll() => result,
        };
        poller.hand_over().await;
        result
    }

    fn check_names(&self) -> Result<(), Error> {
        for (place, runner) in self.runners.iter().enumerate() {
            let catalog = runner.catalog();
            check_name("the app's name", catalog.app_name())?;
            let mut earlier = self.runners[..place]
                .iter()
                .map(|earlier| earlier.catalog());
            let is_ambiguous = earlier.any(|earlier| {
                let are_named = earlier.name.is_some() && catalog.name.is_some();
                earlier.app_name() == catalog.app_name() && !are_named
            });
            if is_ambiguous {
                let message = format!(
                    "the worker has two apps of the graph `{}`, and could not tell their runs \
                     apart; give each a name with `with_name`",
                    catalog.app_name()
                );
                return Err(Error::new(ErrorKind::InvalidOption, message));
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let graphs: Vec<_> = self
            .runners
            .iter()
            .map(|runner| runner.catalog().app_name())
            .collect();
        f.debug_struct("Worker")
            .field("graphs", &graphs)
            .field("max_concurrent_threads", &self.settings.max_concurrent)
            .finish_non_exhaustive()
    }
}
