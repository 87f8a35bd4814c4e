//! A call without a thread.

use std::{fmt, sync::Arc};

use super::{Event, EventStream, HasContext, NoContext, Supplies, Values};
use crate::{
    ctx::call::Settings,
    error::Error,
    event::{StreamMode, sink::Sink},
    executor::{BoxFuture, Erased, Program},
    graph::Graph,
    state::GraphState,
    thread::call::{Request, WhenBusy},
};

/// A run that stores nothing, from [`Runnable::invoke`](crate::Runnable::invoke). Set its options, then await it
/// for the final state or [`stream`](Self::stream) it. Dropping its future stops its tasks.
#[must_use = "a run does nothing until it is awaited or streamed"]
pub struct Run<G: Graph, X = NoContext> {
    program: Arc<dyn Program<G::State, G::Context>>,
    input: <G::State as GraphState>::Update,
    settings: Settings,
    context: X,
}

/// The options that calls with and without a thread share.
macro_rules! run_options {
    () => {
        /// Fails the call once it has run this many steps, so a run of `n` steps needs more than `n`. Each
        /// subgraph counts its own. The default is [`DEFAULT_RECURSION_LIMIT`](crate::limits::DEFAULT_RECURSION_LIMIT).
        pub fn recursion_limit(mut self, steps: usize) -> Self {
            self.settings.recursion_limit = steps;
            self
        }

        /// Runs at most this many tasks of a step at once, and at least one. Each subgraph counts its own. The
        /// default is [`DEFAULT_MAX_CONCURRENCY`](crate::limits::DEFAULT_MAX_CONCURRENCY).
        pub fn max_concurrency(mut self, tasks: usize) -> Self {
            self.settings.max_concurrency = tasks.max(1);
            self
        }

        /// Lets `control` stop or cancel the call.
        pub fn control(mut self, control: &crate::Control) -> Self {
            self.settings.control = Some(control.clone());
            self
        }

        /// Gives this call's nodes `store` as [`Ctx::store`](crate::Ctx::store), in place of any other.
        pub fn store(mut self, store: impl Into<crate::store::StoreHandle>) -> Self {
            self.settings.store = Some(store.into());
            self
        }

        /// Attaches a value that nodes find in [`Ctx::metadata`](crate::Ctx::metadata). On a thread it is stored
        /// with each checkpoint of the call, and history can be filtered by it.
        pub fn metadata(mut self, key: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
            self.settings.metadata.insert(key.into(), value.into());
            self
        }
    };
}

pub(super) use run_options;

impl<G: Graph, X> Run<G, X> {
    pub(super) fn new(graph: &G, input: <G::State as GraphState>::Update, context: X) -> Self {
        Self { program: Arc::new(Erased(graph.clone())), input, settings: Settings::default(), context }
    }

    /// Supplies the context for this call.
    pub fn context(self, context: G::Context) -> Run<G, HasContext<G::Context>> {
        Run { program: self.program, input: self.input, settings: self.settings, context: HasContext::new(context) }
    }

    run_options!();

    /// Runs to the end, and returns only what `fields` takes from the final state.
    pub fn select<T, F>(self, fields: F) -> impl Future<Output = Result<T, Error>> + use<G, X, T, F>
    where
        X: Supplies<G::Context>,
        F: FnOnce(&G::State) -> T,
    {
        let run = self.start(None);
        async { run.await.map(|values| fields(&values)) }
    }

    /// Runs as the stream is read. It ends with [`Event::Done`] or an error.
    pub fn stream(self, modes: StreamMode) -> EventStream<G>
    where
        X: Supplies<G::Context>,
    {
        EventStream::new(modes, |sink| {
            let run = self.start(Some(sink));
            Box::pin(async { run.await.map(Event::Done) })
        })
    }

    fn start(self, sink: Option<Sink>) -> BoxFuture<'static, Result<Values<G::State>, Error>>
    where
        X: Supplies<G::Context>,
    {
        let Self { program, input, settings, context } = self;
        start(Request { program, context: context.supply(), settings, when_busy: WhenBusy::default(), sink }, input)
    }
}

fn start<S: GraphState, C: Send + Sync + 'static>(
    request: Request<S, C>,
    input: S::Update,
) -> BoxFuture<'static, Result<Values<S>, Error>> {
    Box::pin(async { request.run_alone(input).await.map(Values::new) })
}

impl<G: Graph, X: Supplies<G::Context>> IntoFuture for Run<G, X> {
    type Output = Result<Values<G::State>, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.start(None)
    }
}

impl<G: Graph, X> fmt::Debug for Run<G, X> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("graph", &self.program.topology().name).finish_non_exhaustive()
    }
}
