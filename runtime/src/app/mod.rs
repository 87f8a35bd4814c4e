//! The public, typed API for running graphs: apps, threads, runs and their events.
//!
//! Its types mostly collect options and hand them to the engine. They stay thin because code that
//! is generic over the graph is compiled once for each graph. Work that needs only the types of the
//! state and the context is in functions that are generic over those alone.
//!
//! A call starts when a [`Run`] or a [`ThreadRun`] is first polled, and stops when that is dropped.
//! An [`EventStream`] owns its call and polls it whenever the reader waits for an event.

mod advice;
pub(crate) mod call;
mod check;
mod configured;
mod context;
pub mod dispatch;
mod dispatched_worker;
mod enqueue;
mod event;
mod example;
mod follow;
#[cfg(feature = "from-langgraph")]
pub mod from_langgraph;
mod history;
mod input;
#[cfg(feature = "inspect")]
mod inspect;
pub mod json;
mod lazy_call;
mod listing;
mod outcome;
mod queued_run;
mod recovery;
mod run;
mod run_list;
mod runnable;
mod snapshot;
mod stream;
mod thread;
mod thread_ref;
mod thread_run;
mod update;
mod upkeep;
mod worker;

use std::{fmt, sync::Arc, time::Duration};

use self::thread_ref::{AppCore, ThreadRef};
pub use self::{
    call::{CallInputs, HasInputs, HasOutputs, WithOutputs},
    check::ThreadCheck,
    configured::Configured,
    context::{HasContext, NoContext, Supplies},
    enqueue::Enqueue,
    event::{CheckpointEvent, Event, SubgraphEvent, TaskEvent, UnfilledJoin, UpdateEvent},
    follow::Follow,
    history::History,
    input::ThreadInput,
    listing::{ThreadInfo, ThreadList},
    outcome::{Outcome, Pause, Values},
    queued_run::QueuedRun,
    recovery::Recovery,
    run::Run,
    run_list::RunList,
    runnable::Runnable,
    snapshot::{CheckpointId, Snapshot, TaskSnapshot},
    stream::EventStream,
    thread::Thread,
    thread_run::ThreadRun,
    update::ThreadUpdate,
    worker::Worker,
};
use crate::{
    engine::{
        call::{CallSettings, Control, Durability},
        ctx::question::Question,
        executor::Erased,
        graph::{Graph, slot::IntoBreakpoints},
        thread::{HotThreads, Threads, busy::WhenBusy},
    },
    storage::{catalog::Catalog, checkpoint::Checkpointer, store::StoreHandle},
    util::clock::{Clock, TestClock},
};

/// A graph with a checkpointer, from [`Runnable::with_checkpointer`]. Clones are cheap and share
/// everything.
///
/// `X` says whether the app has its context: an app for a graph without one, or whose calls each
/// bring their own, is simply `App<MyGraph>`. The other methods set the defaults for all calls.
///
#[doc = example::post!()]
/// let app: App<Post> = Post::new().with_checkpointer(Memory::new());
/// let app = app.with_durability(Durability::Async);
/// for user in ["ada", "bob"] {
///     let letter = app.thread(user).invoke(Letter::update()).await?.done()?;
///     assert_eq!(letter.lines, ["draft", "sent"]);
/// }
/// let done = app.threads().status(Status::Done).await?;
/// assert_eq!(done.iter().map(|thread| thread.id()).collect::<Vec<_>>(), ["ada", "bob"]);
/// # Ok(()) }
/// ```
pub struct App<G: Graph, X = NoContext> {
    core: Arc<AppCore<G::State, G::Context>>,
    context: X,
}

impl<G: Graph, X> App<G, X> {
    fn new(graph: G, checkpointer: impl Checkpointer, context: X) -> Self {
        let threads = Threads::new(Arc::new(checkpointer), Arc::new(graph.clone()));
        let core = Arc::new(AppCore {
            program: Arc::new(Erased(graph)),
            threads,
            settings: CallSettings::default(),
            when_busy: WhenBusy::default(),
            dispatch: None,
        });
        Self { core, context }
    }

    /// Changes a default. If clones or threads of the app share its core, the core is copied first,
    /// so they keep the defaults that they had.
    fn edit(mut self, change: impl FnOnce(&mut AppCore<G::State, G::Context>)) -> Self {
        change(Arc::make_mut(&mut self.core));
        self
    }

    /// The thread with this id. Its first call creates it.
    pub fn thread(&self, id: impl AsRef<str>) -> Thread<G, X>
    where
        X: Clone,
    {
        Thread {
            target: ThreadRef::new(self.core.clone(), id.as_ref()),
            context: self.context.clone(),
        }
    }

    fn edit_catalog(self, change: impl FnOnce(&mut Catalog)) -> Self {
        self.edit(|core| change(Arc::make_mut(&mut core.threads.catalog)))
    }

    /// Lists the app's threads. For an app without a [name](Self::with_name), those are all in the
    /// checkpointer.
    pub fn threads(&self) -> ThreadList {
        ThreadList::new(self.core.threads.catalog.clone())
    }

    /// Lists the runs on all threads. An app without a [name](Self::with_name) lists those of all
    /// graphs.
    pub fn runs(&self) -> RunList {
        RunList::new(self.core.threads.catalog.clone(), None)
    }

    /// Names the app, so that it can share a database with others. The name is stored with each
    /// thread that the app writes to, and any other app is refused there with
    /// [`ErrorKind::WrongApp`](crate::ErrorKind::WrongApp). So keep it for good.
    ///
    /// The app's lists, upkeep and workers then cover only its own threads. One from before it had
    /// a name becomes its own with the next call, or with [`Thread::adopt`].
    ///
    #[doc = example::post!()]
    /// let database = Memory::new();
    /// let post = Post::new().with_checkpointer(database.clone()).with_name("post");
    /// post.thread("a").invoke(Letter::update()).await?.done()?;
    ///
    /// let other = Post::new().with_checkpointer(database).with_name("other");
    /// assert_eq!(other.thread("a").resume().await.unwrap_err().kind(), ErrorKind::WrongApp);
    /// assert!(other.threads().await?.is_empty());
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn with_name(self, name: impl Into<String>) -> Self {
        // A thread's name is checked when it is loaded, so the cache starts anew.
        let hot_threads = self.core.threads.hot.capacity;
        self.with_hot_threads(hot_threads)
            .edit_catalog(|catalog| catalog.name = Some(name.into()))
    }

    /// How long a run is remembered after its end, with its kept events: a day by default, and at
    /// least a minute. For so long a repeat of its [call id](ThreadRun::call_id) applies nothing.
    /// The setting of the app that ends the run counts.
    #[must_use]
    pub fn with_run_retention(self, time: Duration) -> Self {
        self.edit_catalog(|catalog| catalog.retention = time.max(Duration::from_mins(1)))
    }

    /// How many unfinished runs a thread may have before `enqueue` fails with
    /// [`ErrorKind::QueueFull`](crate::ErrorKind::QueueFull). The default is
    /// [`DEFAULT_MAX_QUEUED_RUNS`](crate::limits::DEFAULT_MAX_QUEUED_RUNS).
    #[must_use]
    pub fn with_max_queued_runs(self, runs: usize) -> Self {
        self.edit_catalog(|catalog| catalog.max_queued_runs = runs.max(1))
    }

    /// For a test: has the app's timers go by `clock`. [`Ctx::sleep`](crate::Ctx::sleep) has an
    /// example.
    #[must_use]
    pub fn with_clock(self, clock: &TestClock) -> Self {
        self.edit_catalog(|catalog| catalog.clock = Clock(Some(clock.clone())))
    }

    /// Supplies the context for every call that brings none.
    #[must_use]
    pub fn with_context(self, context: G::Context) -> App<G, HasContext<G::Context>> {
        App {
            core: self.core,
            context: HasContext::new(context),
        }
    }

    /// Gives nodes a memory across threads, which they reach through
    /// [`Ctx::store`](crate::Ctx::store).
    #[must_use]
    pub fn with_store(self, store: impl Into<StoreHandle>) -> Self {
        self.edit(|core| core.settings.store = Some(store.into()))
    }

    /// Pauses before any step in which one of `nodes` is due.
    #[must_use]
    pub fn with_interrupt_before<Kind>(self, nodes: impl IntoBreakpoints<G, Kind>) -> Self {
        self.edit(|core| {
            nodes
                .into_breakpoints()
                .add_to(&mut core.settings.interrupt_before)
        })
    }

    /// Pauses after any step in which one of `nodes` ran.
    #[must_use]
    pub fn with_interrupt_after<Kind>(self, nodes: impl IntoBreakpoints<G, Kind>) -> Self {
        self.edit(|core| {
            nodes
                .into_breakpoints()
                .add_to(&mut core.settings.interrupt_after)
        })
    }

    /// Lets [`Answer::json`](crate::Answer::json) answer questions of the type `Q`, and makes the
    /// loading of a thread check that its stored questions still match that type.
    #[must_use]
    pub fn with_question<Q: Question>(self) -> Self {
        self.edit(|core| core.threads.questions.add::<Q>())
    }

    /// Gives an answer only to a question that equals the one it was given for. A changed question
    /// is asked afresh, where by default it would get the answer at its position. Use this wherever
    /// an answer approves something.
    ///
    /// A question must then be the same on every resume. Keep the time and the order of a `HashSet`
    /// out of it, or compute them inside [`Ctx::once`](crate::Ctx::once).
    #[must_use]
    pub fn with_exact_answers(self) -> Self {
        self.edit(|core| core.settings.has_exact_answers = true)
    }

    /// Lets `control` stop, cancel or [hand over](Control::hand_over) all the app's calls,
    /// recoveries included. A call's own [`control`](ThreadRun::control) counts beside it.
    #[must_use]
    pub fn with_control(self, control: &Control) -> Self {
        self.edit(|core| core.settings.app_control = Some(control.clone()))
    }

    /// How many recoveries of a thread may die in a row without storing anything new. The next one
    /// runs no node, and fails with [`ErrorKind::RecoveryLimit`](crate::ErrorKind::RecoveryLimit).
    /// The default is [`DEFAULT_MAX_RECOVERIES`](crate::limits::DEFAULT_MAX_RECOVERIES).
    #[must_use]
    pub fn with_max_recoveries(self, recoveries: u32) -> Self {
        self.edit(|core| core.threads.max_recoveries = recoveries)
    }

    /// The default for [`ThreadRun::durability`].
    #[must_use]
    pub fn with_durability(self, durability: Durability) -> Self {
        self.edit(|core| core.settings.durability = durability)
    }

    /// The default for [`ThreadRun::recursion_limit`].
    #[must_use]
    pub fn with_recursion_limit(self, steps: usize) -> Self {
        self.edit(|core| core.settings.recursion_limit = steps)
    }

    /// The default for [`ThreadRun::max_concurrency`].
    #[must_use]
    pub fn with_max_concurrency(self, tasks: usize) -> Self {
        self.edit(|core| core.settings.max_concurrency = tasks.max(1))
    }

    /// The default for [`ThreadRun::when_busy`].
    #[must_use]
    pub fn with_when_busy(self, when_busy: WhenBusy) -> Self {
        self.edit(|core| core.when_busy = when_busy)
    }

    /// Sets the length of the lease by which a call holds its thread: 30 seconds by default, and
    /// from 10 milliseconds to a day. If the call's process dies, the thread reads as
    /// [abandoned](crate::Status::Abandoned) once the lease ends, and any call can have it.
    ///
    /// A running call renews its lease three times within this time. Every commit checks that the
    /// call still holds the thread, so a call that has lost it can store nothing more. Such a call
    /// finds out within a third of the lease, drops its tasks, and fails with
    /// [`ErrorKind::TakenOver`](crate::ErrorKind::TakenOver).
    ///
    /// The built-in checkpointers renew leases and talk to database servers from a background OS
    /// thread. So a node that blocks, or a stream that nobody reads, neither loses the lease nor
    /// holds a connection. A blocking node still holds up whatever else needs its tokio worker,
    /// which on a current-thread runtime is everything.
    ///
    /// That OS thread runs no code of yours. With your own checkpointer, or your wrapper around a
    /// built-in one, leases are renewed on the caller's runtime. Keep that runtime from blocking by
    /// moving long work to `tokio::task::spawn_blocking`. If your checkpointer has a pool, spawn
    /// each operation, or a stream that nobody reads will hold a connection.
    ///
    /// A call that has stalled past its lease goes on if no other call has taken the thread. A call
    /// that fails with a storage error keeps trying to free its thread while its app lives.
    #[must_use]
    pub fn with_lease(self, lease: Duration) -> Self {
        let lease = lease.clamp(Duration::from_millis(10), Duration::from_hours(24));
        self.edit(|core| core.threads.lease = lease)
    }

    /// How many threads stay decoded between calls: 1,024 by default, but none with
    /// [`Memory`](crate::Memory). Each call checks its thread against the checkpointer, so other
    /// processes' writes are never missed.
    ///
    /// Of a thread that it has kept, the app reads only what other processes have added. It keeps
    /// no more threads than 256 MiB of stored records make up.
    #[must_use]
    pub fn with_hot_threads(self, threads: usize) -> Self {
        self.edit(|core| core.threads.hot = Arc::new(HotThreads::new(threads)))
    }

    /// Forgets the results of the graph's `#[cache]` nodes.
    pub fn clear_cache(&self) {
        self.core.program.cache().clear();
    }
}

impl<G: Graph, X: Clone> Clone for App<G, X> {
    fn clone(&self) -> Self {
        Self {
            core: self.core.clone(),
            context: self.context.clone(),
        }
    }
}

impl<G: Graph, X> fmt::Debug for App<G, X> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("App")
            .field("graph", &self.core.program.topology().name)
            .finish_non_exhaustive()
    }
}
