//! A call on a thread.
//!
//! A [`ThreadRun`] only collects options until it is polled, streamed or given to `select`.
//! `ThreadRun::start` then builds the future that waits for the thread, claims it, runs the graph
//! and releases the thread. That future is not spawned: the call advances while its owner polls it.
//! Dropping it stops the tasks, and the engine then releases the thread so that it can be resumed.

use std::{
    fmt,
    future::ready,
    mem,
    pin::Pin,
    task::{Context, Poll},
};

use super::{
    CheckpointId, Enqueue, Event, EventStream, HasContext, NoContext, Outcome, Supplies,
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
        thread::{
            Action,
            busy::WhenBusy,
            enqueue::QueuedCall,
            outcome::CallOutcome,
            request::{CallRequest, Terms},
        },
    },
    error::{Error, ErrorKind},
    state::GraphState,
    util::{cloned::cloned, spans::within},
};

/// A run on a [`Thread`](crate::Thread). Set its options, then await it for the [`Outcome`] or
/// [`stream`](Self::stream) it. Dropping its future stops its tasks and leaves the thread
/// resumable. `X` says whether it has its context.
///
/// Once it has been polled, options change nothing, and a stream of it has only the last event.
///
/// # Dropping a call
/// A dropped call stores what it had in the background, and that may include its input. So give the
/// call a [`call_id`](Self::call_id), or read the thread before you send the input again.
///
/// The same app's `state`, `status`, `history` and next call wait until that has been stored, while
/// another process may see it a moment later. If the process is about to end, await
/// [`Thread::status`](crate::Thread::status) first. A dropped call frees its thread at once,
/// without waiting for its lease to end.
///
/// Under [`Durability::Exit`] a drop loses the call's input and steps, as a crash does. After a
/// dropped `invoke` the thread then stands as it did before, with its earlier stop reason.
#[must_use = "a run does nothing until it is awaited or streamed"]
pub struct ThreadRun<G: Graph, X = NoContext> {
    target: ThreadRef<G::State, G::Context>,
    action: Action<G::State>,
    settings: CallSettings,
    when_busy: WhenBusy,
    extras: Extras,
    context: X,
    call: LazyCall<Outcome<G>>,
}

/// What a call was told beside its settings.
#[derive(Default)]
struct Extras {
    id: Option<String>,
    without_breakpoints: bool,
    has_own_context: bool,
    /// Whether `at` was set on a call that has no input.
    has_stray_checkpoint: bool,
}

impl Extras {
    fn check(&self) -> Result<(), Error> {
        if self.has_stray_checkpoint {
            let message = "`at` is for `invoke`; to run again from an earlier checkpoint without \
                           input, use `replay`";
            return Err(Error::new(ErrorKind::InvalidOption, message));
        }
        Ok(())
    }
}

impl<G: Graph, X> ThreadRun<G, X> {
    /// Starts from the app's defaults.
    pub(super) fn new(
        target: ThreadRef<G::State, G::Context>,
        context: X,
        action: Action<G::State>,
    ) -> Self {
        Self {
            settings: cloned(&target.core.settings),
            when_busy: target.core.when_busy,
            target,
            action,
            extras: Extras::default(),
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
            extras: Extras {
                has_own_context: true,
                ..self.extras
            },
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

    /// Pauses before any step in which one of `nodes` is due. The whole step waits, with its other
    /// nodes. These breakpoints add to the app's, unless the call is
    /// [`without_breakpoints`](Self::without_breakpoints).
    ///
    /// # Which breakpoints a resume passes
    /// These rules hold for breakpoints before and after a node, at any depth.
    ///
    /// - A resume passes a breakpoint only if the pause there was reported to a caller. A stream
    ///   has reported it once the reader has taken [`Event::Paused`]. If the last call failed, or
    ///   was dropped, cancelled or killed just before the breakpoint, the resume pauses there.
    /// - A pause is stored before it is reported, so a crash in between leaves it passed.
    ///   [`Thread::resume`](crate::Thread::resume) says when.
    /// - If one task asks a question while another task's subgraph reaches a breakpoint, the
    ///   question is reported first. The breakpoint is reported once the question is answered.
    /// - After an update, a resume passes the root graph's breakpoints only if a pause had been
    ///   reported at the checkpoint that was updated. A subgraph that had begun starts over, and
    ///   pauses again.
    /// - A replay, a fork, an update with `at` and an update of a finished thread each choose where
    ///   to start, so a breakpoint at that place is passed.
    /// - After [`go_to`](crate::ThreadUpdate::go_to), a resume passes no breakpoint.
    pub fn interrupt_before<Kind>(mut self, nodes: impl IntoBreakpoints<G, Kind>) -> Self {
        nodes
            .into_breakpoints()
            .add_to(&mut self.settings.interrupt_before);
        self
    }

    /// Pauses after any step in which one of `nodes` ran. There is no pause after the root graph's
    /// last node, but there is one after a subgraph's last node.
    /// [`interrupt_before`](Self::interrupt_before) has the rules for resuming.
    pub fn interrupt_after<Kind>(mut self, nodes: impl IntoBreakpoints<G, Kind>) -> Self {
        nodes
            .into_breakpoints()
            .add_to(&mut self.settings.interrupt_after);
        self
    }

    /// Drops the breakpoints set so far, those of the app included.
    pub fn without_breakpoints(mut self) -> Self {
        self.settings.interrupt_before.clear();
        self.settings.interrupt_after.clear();
        self.extras.without_breakpoints = true;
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

    /// Starts new input from an earlier checkpoint, as a new branch that becomes the thread's
    /// state. What was due there is dropped. At the newest checkpoint this changes nothing.
    ///
    #[doc = super::example::post!()]
    /// let thread = Post::new().with_checkpointer(Memory::new()).thread("a");
    /// thread.invoke(Letter::update().lines("Dear Bob")).await?.done()?;
    /// let first = thread.history().await?.last().unwrap().id();
    /// let edited = thread.invoke(Letter::update().lines("Dear Ada")).at(first).await?.done()?;
    /// assert_eq!(edited.lines, ["Dear Ada", "draft", "sent"]);
    /// # Ok(()) }
    /// ```
    pub fn at(mut self, checkpoint: CheckpointId) -> Self {
        match &mut self.action {
            Action::Input { at, .. } => *at = Some(checkpoint.0),
            _ => self.extras.has_stray_checkpoint = true,
        }
        self
    }

    /// Makes the call safe to repeat. A later call on the thread with the same id applies no input
    /// or answer and passes no breakpoint, whatever it brings. It finishes the first call, or returns
    /// the outcome of that. This holds for the app's [retention](crate::App::with_run_retention).
    ///
    #[doc = super::example::post!()]
    /// let thread = Post::new().with_checkpointer(Memory::new()).thread("a");
    /// for _ in 0..2 {
    ///     let letter = thread.invoke(Letter::update()).call_id("request-7").await?.done()?;
    ///     assert_eq!(letter.lines, ["draft", "sent"]);
    /// }
    /// # Ok(()) }
    /// ```
    pub fn call_id(mut self, id: impl Into<String>) -> Self {
        self.extras.id = Some(id.into());
        self
    }

    /// Stores the call for a [worker](crate::App::worker), in place of running it here. Await the
    /// result for the run's handle; [`Enqueue`] has an example.
    ///
    /// The worker supplies the context and the store. So a call that was given its own, or a
    /// control, fails with [`ErrorKind::InvalidOption`].
    pub fn enqueue(mut self) -> Enqueue<G> {
        let call = self.queued_call();
        Enqueue::new(self.target, call)
    }

    fn queued_call(&mut self) -> Result<QueuedCall<G::State>, Error> {
        self.extras.check()?;
        let app = &self.target.core.settings;
        let unstorable = if !matches!(self.call, LazyCall::NotStarted) {
            Some("a call that has begun")
        } else if self.extras.has_own_context {
            Some("a call's own context")
        } else if self.settings.control.is_some() {
            Some("a call's own control")
        } else if !self.settings.has_store_of(app) {
            Some("a call's own store")
        } else {
            None
        };
        if let Some(what) = unstorable {
            let message = format!(
                "{what} cannot be queued; a worker has its own context and store, and can make a \
                 context from the call's `metadata` with `App::worker_with`"
            );
            return Err(Error::new(ErrorKind::InvalidOption, message));
        }
        Ok(QueuedCall {
            failure: None,
            options: self
                .settings
                .options_beyond(app, self.extras.without_breakpoints),
            action: mem::replace(&mut self.action, Action::GoOn),
            settings: mem::take(&mut self.settings),
            id: self.extras.id.take(),
            when_busy: self.when_busy,
            not_before_ms: 0,
        })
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
    ///
    /// The stream holds its thread, or its place among the app's waiting calls, until it ends or is
    /// dropped. While nobody reads it, a cancellation waits too, except during a hand-over. A call
    /// with [`WhenBusy::TakeOver`] gets the thread at once.
    ///
    /// Under [`Durability::Sync`] a step is stored before it is reported. A stream stores only
    /// while it is read and when it is dropped, so a crash also repeats the tasks that have
    /// finished since the last read.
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
        let extras = mem::take(&mut self.extras);
        let run = start(&self.target, action, request, self.when_busy, extras);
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
    extras: Extras,
) -> CallFuture<CallOutcome<S>> {
    if let Err(error) = extras.check() {
        return target.run(|_, _| ready(Err(error)));
    }
    let options = request
        .settings
        .options_beyond(&target.core.settings, extras.without_breakpoints);
    if extras.id.is_some() || !options.is_empty() {
        request.terms = Some(Box::new(Terms {
            id: extras.id,
            options,
            assignment: None,
        }));
    }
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
