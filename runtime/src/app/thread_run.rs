//! A call on a thread.
//!
//! A [`ThreadRun`] only collects options until it is polled, streamed or given to `select`.
//! `ThreadRun::start` then builds the future that waits for the thread, claims it, runs the graph
//! and releases the thread. That future is not spawned: the call advances while its owner polls it.
//! Dropping it stops the tasks, and the engine then releases the thread so that it can be resumed.

use std::{
    fmt, mem,
    pin::Pin,
    task::{Context, Poll},
};

use super::{
    Event, EventStream, HasContext, NoContext, Outcome, Supplies,
    lazy_call::{CallFuture, LazyCall},
    run::run_options,
    thread_ref::ThreadRef,
};
use crate::{
    engine::{
        call::{CallSettings, Durability},
        event::{StreamMode, sink::Sink},
        executor::spans::record_stop,
        graph::{Graph, slot::IntoBreakpoints},
        thread::{Action, busy::WhenBusy, call::CallOutcome, request::CallRequest},
    },
    error::Error,
    state::GraphState,
    util::spans::within,
};

/// A run on a [`Thread`](crate::Thread). Set its options, then await it for the [`Outcome`] or
/// [`stream`](Self::stream) it. Dropping its future stops its tasks and leaves the thread
/// resumable. `X` says whether it has its context.
///
/// Once it has been polled, options change nothing, and a stream of it has only the last event.
#[must_use = "a run does nothing until it is awaited or streamed"]
pub struct ThreadRun<G: Graph, X = NoContext> {
    target: ThreadRef<G::State, G::Context>,
    action: Action<G::State>,
    settings: CallSettings,
    when_busy: WhenBusy,
    context: X,
    call: LazyCall<Outcome<G>>,
}

impl<G: Graph, X> ThreadRun<G, X> {
    /// Starts from the app's defaults.
    pub(super) fn new(
        target: ThreadRef<G::State, G::Context>,
        context: X,
        action: Action<G::State>,
    ) -> Self {
        Self {
            settings: target.core.settings.clone(),
            when_busy: target.core.when_busy,
            target,
            action,
            context,
            call: LazyCall::NotStarted,
        }
    }

    pub(super) fn thread_id(&self) -> &str {
        &self.target.id
    }

    /// Supplies the context for this call.
    pub fn context(self, context: G::Context) -> ThreadRun<G, HasContext<G::Context>> {
        ThreadRun {
            target: self.target,
            action: self.action,
            settings: self.settings,
            when_busy: self.when_busy,
            context: HasContext::new(context),
            call: self.call,
        }
    }

    run_options!();

    /// Chooses when checkpoints reach the checkpointer.
    pub fn durability(mut self, durability: Durability) -> Self {
        self.settings.durability = durability;
        self
    }

    /// Also pauses before any step in which one of `nodes` is due. A resume goes past the
    /// breakpoint at which the thread paused.
    pub fn interrupt_before<Kind>(mut self, nodes: impl IntoBreakpoints<G, Kind>) -> Self {
        let paths = nodes.into_breakpoints().paths;
        self.settings.interrupt_before.extend(paths);
        self
    }

    /// Also pauses after any step in which one of `nodes` ran, unless nothing is left to run.
    pub fn interrupt_after<Kind>(mut self, nodes: impl IntoBreakpoints<G, Kind>) -> Self {
        let paths = nodes.into_breakpoints().paths;
        self.settings.interrupt_after.extend(paths);
        self
    }

    /// Drops the breakpoints set so far, those of the app included.
    pub fn without_breakpoints(mut self) -> Self {
        self.settings.interrupt_before.clear();
        self.settings.interrupt_after.clear();
        self
    }

    /// Chooses what to do if another call is running on the thread.
    pub fn when_busy(mut self, when_busy: WhenBusy) -> Self {
        self.when_busy = when_busy;
        self
    }

    /// Makes new input fail with [`ErrorKind::ThreadPaused`](crate::ErrorKind::ThreadPaused) if the
    /// thread has steps left, rather than drop them and their questions.
    pub fn refuse_if_paused(mut self) -> Self {
        if let Action::Input {
            refuse_if_paused, ..
        } = &mut self.action
        {
            *refuse_if_paused = true;
        }
        self
    }

    /// Runs, and if the run finishes returns only what `fields` takes from the final state.
    pub fn select<T, F>(
        mut self,
        fields: F,
    ) -> impl Future<Output = Result<Outcome<G, T>, Error>> + use<G, X, T, F>
    where
        X: Supplies<G::Context>,
        F: FnOnce(&G::State) -> T,
    {
        let run = self.start(None);
        async { run.await?.try_select(|state| Ok(fields(state))) }
    }

    /// Runs as the stream is read. It ends with [`Event::Done`], [`Event::Paused`] or an error.
    pub fn stream(mut self, modes: StreamMode) -> EventStream<G>
    where
        X: Supplies<G::Context>,
    {
        EventStream::new(modes, |sink| {
            let run = self.start(Some(sink));
            Box::pin(async {
                Ok(match run.await? {
                    Outcome::Done(values) => Event::Done(values),
                    Outcome::Paused(pause) => Event::Paused(pause),
                })
            })
        })
    }

    /// Moves the action and the options into the future that makes the call, which sends its events
    /// to `sink`. If the run has been polled before, this is the rest of that call, which has no
    /// sink.
    fn start(&mut self, sink: Option<Sink>) -> CallFuture<Outcome<G>>
    where
        X: Supplies<G::Context>,
    {
        if let Some(started) = self.call.take_started() {
            return started;
        }
        let settings = mem::take(&mut self.settings);
        let request = self.target.request(self.context.supply(), settings, sink);
        // The action that is left behind is a placeholder, and never runs.
        let action = mem::replace(&mut self.action, Action::Resume(Vec::new()));
        let run = start(&self.target, action, request, self.when_busy);
        let thread = self.target.id.clone();
        Box::pin(async { Outcome::new(thread, run.await?) })
    }
}

/// The part of starting that is not generic over the graph, so that it is compiled once for each
/// state and context.
fn start<S: GraphState, C: Send + Sync + 'static>(
    target: &ThreadRef<S, C>,
    action: Action<S>,
    mut request: CallRequest<S, C>,
    when_busy: WhenBusy,
) -> CallFuture<CallOutcome<S>> {
    let span = request.open_span(Some(&target.id));
    let run = target.run(move |core, id| async move {
        core.threads.run(&id, action, request, when_busy).await
    });
    within(span, run, |span, ended| {
        record_stop(span, ended.as_ref().map(|outcome| outcome.stop))
    })
}

// Nothing is pinned in place: the future is boxed, and the other fields are moved into it.
impl<G: Graph, X> Unpin for ThreadRun<G, X> {}

impl<G: Graph, X: Supplies<G::Context>> Future for ThreadRun<G, X> {
    type Output = Result<Outcome<G>, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        if matches!(self.call, LazyCall::NotStarted) {
            self.call = LazyCall::Running(self.start(None));
        }
        self.call.poll(cx)
    }
}

impl<G: Graph, X> fmt::Debug for ThreadRun<G, X> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadRun")
            .field("graph", &self.target.core.program.topology().name)
            .finish_non_exhaustive()
    }
}
