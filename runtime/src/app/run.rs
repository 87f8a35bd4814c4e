//! A call without a thread.
//!
//! A [`Run`] only collects options until it is polled, streamed or given to `select`. `Run::start`
//! then builds the future that runs the graph. That future is not spawned: the graph advances while
//! its owner polls it, and dropping it stops the run's tasks.

use std::{
    fmt, mem,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use super::{
    Event, EventStream, HasContext, NoContext, Supplies, Values,
    lazy_call::{CallFuture, LazyCall},
};
use crate::{
    engine::{
        call::CallSettings,
        event::{StreamMode, sink::Sink},
        executor::{Erased, Program, Stop, spans::record_stop},
        graph::Graph,
        thread::request::CallRequest,
    },
    error::Error,
    state::GraphState,
    util::spans::within,
};

/// A run that stores nothing, from [`Runnable::invoke`](crate::Runnable::invoke). Set its options,
/// then await it for the final state or [`stream`](Self::stream) it. Dropping it stops its tasks.
/// `X` says whether it has its context.
///
/// Once it has been polled, options change nothing, and a stream of it has only the last event.
///
/// The options are `context`, `store`, `metadata`, `start_at`, `recursion_limit`, `max_concurrency`
/// and `control`. A graph that needs a context does not compile without one, from here or from
/// [`with_context`](crate::Runnable::with_context). Call `select` or `stream` last.
///
/// # How a step runs
/// The tasks of a step run at the same time, on several cores if the runtime has them. A task that
/// is alone in its step is usually not spawned, but runs inside the caller's future. A node that
/// blocks occupies a thread of the runtime, and no timeout or cancellation reaches it before its
/// next `.await`.
///
/// Once all tasks have finished, their writes apply: those of ordinary nodes in the byte order of
/// their names, and then those of worker nodes in the order of sending. An overwrite of a field
/// discards the other tasks' writes to that field. The step fails if two tasks write a field that
/// has no reducer, if two overwrite the same field, or if a reducer returns an error.
///
/// A join remembers which of its sources have arrived, across steps and pauses. A `#[defer]` node
/// waits until nothing else is due.
#[must_use = "a run does nothing until it is awaited or streamed"]
pub struct Run<G: Graph, X = NoContext> {
    program: Arc<dyn Program<G::State, G::Context>>,
    input: <G::State as GraphState>::Update,
    settings: CallSettings,
    context: X,
    call: LazyCall<Values<G::State>>,
}

/// The options that calls with and without a thread share.
macro_rules! run_options {
    () => {
        /// Applies the input and starts at `node`, in place of all that follows `START`. Call it
        /// again to start at several nodes, which then share the first step.
        ///
        /// - The graph's `#[inputs]` are not required. A field that a later node needs must be in
        ///   the input.
        /// - A join waits for all its sources as usual, so start each branch that leads to it. A
        ///   stream reports a join that never fills.
        /// - A deferred node waits until nothing else is due.
        /// - A breakpoint before `node` pauses the run there.
        /// - `node` belongs to the graph itself. A subgraph starts at its own `START`.
        /// - An agent does not run its `before_agent` hooks.
        /// - On a thread, unfinished work is dropped as by any new input. The input adds one
        ///   checkpoint, with the source `Update`, and a replay or a fork of it starts at the
        ///   chosen nodes.
        ///
        #[doc = super::example::post!()]
        /// let input = Letter::update().lines("by hand");
        /// let letter = Post::new().invoke(input).start_at(PostNode::Send).await?;
        /// assert_eq!(letter.lines, ["by hand", "sent"]);
        /// # Ok(()) }
        /// ```
        ///
        /// The call fails with [`ErrorKind::InvalidStart`](crate::ErrorKind::InvalidStart), and
        /// stores nothing, if `node` is a worker node or the call is no `invoke`. To move a thread
        /// that is under way, use [`ThreadUpdate::go_to`](crate::ThreadUpdate::go_to).
        pub fn start_at(mut self, node: G::Node) -> Self {
            self.settings.start_at.push(crate::NodeName::index(node));
            self
        }

        /// Fails the call once it has run this many steps, so a run of `n` steps needs more than
        /// `n`. Each subgraph counts its own. The default is
        /// [`DEFAULT_RECURSION_LIMIT`](crate::limits::DEFAULT_RECURSION_LIMIT).
        pub fn recursion_limit(mut self, steps: usize) -> Self {
            self.settings.recursion_limit = steps;
            self
        }

        /// Runs at most this many tasks of a step at once, and at least one. Each subgraph counts
        /// its own. The default is
        /// [`DEFAULT_MAX_CONCURRENCY`](crate::limits::DEFAULT_MAX_CONCURRENCY).
        pub fn max_concurrency(mut self, tasks: usize) -> Self {
            self.settings.max_concurrency = tasks.max(1);
            self
        }

        /// Lets `control` stop or cancel the call.
        pub fn control(mut self, control: &crate::Control) -> Self {
            self.settings.control = Some(control.clone());
            self
        }

        /// Gives this call's nodes `store` as [`Ctx::store`](crate::Ctx::store), in place of any
        /// other.
        pub fn store(mut self, store: impl Into<crate::storage::store::StoreHandle>) -> Self {
            self.settings.store = Some(store.into());
            self
        }

        /// Attaches a value that nodes find in [`Ctx::metadata`](crate::Ctx::metadata). On a thread
        /// it is stored with each checkpoint of the call, and history can be filtered by it.
        pub fn metadata(
            mut self,
            key: impl Into<String>,
            value: impl Into<serde_json::Value>,
        ) -> Self {
            self.settings.metadata.insert(key.into(), value.into());
            self
        }
    };
}

pub(super) use run_options;

impl<G: Graph, X> Run<G, X> {
    pub(super) fn new(graph: &G, input: <G::State as GraphState>::Update, context: X) -> Self {
        Self {
            program: Arc::new(Erased(graph.clone())),
            input,
            settings: CallSettings::default(),
            context,
            call: LazyCall::NotStarted,
        }
    }

    /// Supplies the context for this call.
    pub fn context(self, context: G::Context) -> Run<G, HasContext<G::Context>> {
        Run {
            program: self.program,
            input: self.input,
            settings: self.settings,
            context: HasContext::new(context),
            call: self.call,
        }
    }

    run_options!();

    /// Runs to the end, and returns only what `fields` takes from the final state.
    pub fn select<T, F>(
        mut self,
        fields: F,
    ) -> impl Future<Output = Result<T, Error>> + use<G, X, T, F>
    where
        X: Supplies<G::Context>,
        F: FnOnce(&G::State) -> T,
    {
        let run = self.start(None);
        async { run.await.map(|values| fields(&values)) }
    }

    /// Runs as the stream is read. It ends with [`Event::Done`] or an error.
    pub fn stream(mut self, modes: StreamMode) -> EventStream<G>
    where
        X: Supplies<G::Context>,
    {
        EventStream::new(modes, |sink| {
            let run = self.start(Some(sink));
            Box::pin(async { run.await.map(Event::Done) })
        })
    }

    /// Moves the input and the options into the future that runs the graph, which sends its events
    /// to `sink`. If the run has been polled before, this is the rest of that run, which has no
    /// sink.
    fn start(&mut self, sink: Option<Sink>) -> CallFuture<Values<G::State>>
    where
        X: Supplies<G::Context>,
    {
        if let Some(started) = self.call.take_started() {
            return started;
        }
        let request = CallRequest {
            program: self.program.clone(),
            context: self.context.supply(),
            settings: mem::take(&mut self.settings),
            sink,
            terms: None,
        };
        start(request, mem::take(&mut self.input))
    }
}

/// The part of starting that is not generic over the graph, so that it is compiled once for each
/// state and context.
fn start<S: GraphState, C: Send + Sync + 'static>(
    mut request: CallRequest<S, C>,
    input: S::Update,
) -> CallFuture<Values<S>> {
    let span = request.open_span(None);
    let run = Box::pin(async {
        let (state, usage) = request.run_alone(input).await?;
        Ok(Values::after(state, usage))
    });
    within(span, run, |span, ended| {
        record_stop(span, ended.as_ref().map(|_| Stop::Done))
    })
}

// Nothing is pinned in place: the future is boxed, and the other fields are moved into it.
impl<G: Graph, X> Unpin for Run<G, X> {}

impl<G: Graph, X: Supplies<G::Context>> Future for Run<G, X> {
    type Output = Result<Values<G::State>, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        if matches!(self.call, LazyCall::NotStarted) {
            self.call = LazyCall::Running(self.start(None));
        }
        self.call.poll(cx)
    }
}

impl<G: Graph, X> fmt::Debug for Run<G, X> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run")
            .field("graph", &self.program.topology().name)
            .finish_non_exhaustive()
    }
}
