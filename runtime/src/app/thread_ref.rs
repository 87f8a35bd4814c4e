//! What an app shares with its threads, and the way from a thread to the engine.
//!
//! Nothing here is generic over the graph, so it is compiled once for each state and context.

use std::sync::Arc;

use super::{
    dispatch::{Dispatcher, EnqueueCall},
    lazy_call::CallFuture,
};
use crate::{
    engine::{
        call::CallSettings,
        event::sink::Sink,
        executor::Program,
        graph::wiring::Wiring,
        thread::{
            Threads, busy::WhenBusy, history::HistoryFilter, request::CallRequest,
            view::CheckpointView,
        },
    },
    error::Error,
    state::GraphState,
    storage::checkpoint::ThreadId,
};

/// The graph with its type erased, the stored threads, and the defaults for calls.
pub(super) struct AppCore<S: GraphState, C> {
    pub(super) program: Arc<dyn Program<S, C>>,
    pub(super) threads: Threads,
    pub(super) settings: CallSettings,
    pub(super) when_busy: WhenBusy,
    pub(super) dispatch: Option<Arc<AppDispatcher<S, C>>>,
}

/// An app's dispatcher.
pub(super) struct AppDispatcher<S: GraphState, C> {
    pub(super) dispatcher: Arc<dyn Dispatcher>,
    pub(super) wiring: &'static Wiring,
    /// A pointer, so that reading JSON is compiled only for apps that have a dispatcher.
    pub(super) enqueuer: fn(AppCore<S, C>, &'static Wiring) -> Arc<EnqueueCall>,
}

impl<S: GraphState, C> Clone for AppCore<S, C> {
    fn clone(&self) -> Self {
        Self {
            program: self.program.clone(),
            threads: self.threads.clone(),
            settings: self.settings.clone(),
            when_busy: self.when_busy,
            dispatch: self.dispatch.clone(),
        }
    }
}

/// An app and the id of one of its threads. The id is not validated until it is used, so that
/// [`App::thread`](crate::App::thread) cannot fail.
pub(super) struct ThreadRef<S: GraphState, C> {
    pub(super) core: Arc<AppCore<S, C>>,
    pub(super) id: Arc<str>,
}

impl<S: GraphState, C> Clone for ThreadRef<S, C> {
    fn clone(&self) -> Self {
        Self {
            core: self.core.clone(),
            id: self.id.clone(),
        }
    }
}

impl<S: GraphState, C: 'static> ThreadRef<S, C> {
    pub(super) fn new(core: Arc<AppCore<S, C>>, id: &str) -> Self {
        let id = id.into();
        Self { core, id }
    }

    /// Validates the id, runs `work`, and names the thread in any error of `work`.
    pub(super) fn run<T, F>(
        &self,
        work: impl FnOnce(Arc<AppCore<S, C>>, ThreadId) -> F + Send + 'static,
    ) -> CallFuture<T>
    where
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let Self { core, id } = self.clone();
        Box::pin(async move {
            // `work` is called in here because a future that is made outside and moved into an
            // async block takes up space in it twice.
            let result = work(core, ThreadId::new(&id)?).await;
            result.map_err(|error| error.on_thread(&id))
        })
    }

    /// Loads the thread at the checkpoint `at`, or as it stands.
    pub(super) fn view(&self, at: Option<u64>) -> CallFuture<CheckpointView<S>> {
        self.run(move |core, id| async move { core.threads.view(&id, at).await })
    }

    pub(super) fn history(&self, filter: HistoryFilter) -> CallFuture<Vec<CheckpointView<S>>> {
        self.run(|core, id| async move { core.threads.history(&id, &filter).await })
    }

    /// A request to run the app's graph.
    pub(super) fn request(
        &self,
        context: Arc<C>,
        settings: CallSettings,
        sink: Option<Sink>,
    ) -> CallRequest<S, C> {
        CallRequest {
            program: self.core.program.clone(),
            context,
            settings,
            sink,
            terms: None,
        }
    }
}
