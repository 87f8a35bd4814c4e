//! The trait behind a [`JsonApp`](super::JsonApp), which hides the types of the state and the
//! context.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;

use super::{
    call::{CONTEXT_KEY, Call, HistoryQuery, Update},
    dispatcher::set_dispatcher,
    event::AnyFollower,
    following::Following,
    input::{self},
    snapshot::Snapshot,
    typed::{TypedApp, with_context},
};
use crate::{
    app::{Worker, dispatch::Dispatcher, thread_ref::AppCore},
    engine::{
        event::StreamMode,
        graph::topology::START,
        thread::{
            Action, Onward, busy::WhenBusy, follow::Follower, history::HistoryFilter,
            request::CallRequest,
        },
        worker::runner::ChooseStore,
    },
    error::Error,
    state::GraphState,
    storage::{
        catalog::{Catalog, events::EventId},
        checkpoint::ThreadId,
        record::START_NAME,
        runs::list::RunInfo,
        upkeep::Report,
    },
    util::future::BoxFuture,
};

#[async_trait]
pub(super) trait AnyApp: Send + Sync {
    fn catalog(&self) -> &Catalog;

    fn with_dispatcher(&self, dispatcher: Arc<dyn Dispatcher>) -> Arc<dyn AnyApp>;

    fn check(&self, call: &Call) -> Result<(), Error>;

    async fn enqueue(&self, thread: &ThreadId, call: Call) -> Result<String, Error>;

    async fn wait(&self, thread: &ThreadId, run: &str) -> Result<Snapshot, Error>;

    fn follow(
        self: Arc<Self>,
        thread: ThreadId,
        run: String,
        modes: StreamMode,
    ) -> Box<dyn AnyFollower>;

    async fn state(&self, thread: &ThreadId, at: Option<u64>) -> Result<Snapshot, Error>;

    async fn history(&self, thread: &ThreadId, query: HistoryQuery)
    -> Result<Vec<Snapshot>, Error>;

    async fn update(&self, thread: &ThreadId, update: Update) -> Result<u64, Error>;

    async fn prune(&self, thread: &ThreadId, keep: usize) -> Result<bool, Error>;

    async fn check_threads(&self) -> Result<Report, Error>;

    #[cfg(feature = "inspect")]
    fn timeline(&self, thread: ThreadId) -> super::timeline::Timeline;

    fn worker(&self, choose_store: Option<Arc<ChooseStore>>) -> Worker;
}

#[async_trait]
impl<S: GraphState, C: Send + Sync + 'static> AnyApp for TypedApp<S, C> {
    fn catalog(&self) -> &Catalog {
        &self.core.threads.catalog
    }

    fn with_dispatcher(&self, dispatcher: Arc<dyn Dispatcher>) -> Arc<dyn AnyApp> {
        let mut core = AppCore::clone(&self.core);
        set_dispatcher(&mut core, dispatcher, self.wiring);
        Arc::new(Self {
            core: Arc::new(core),
            wiring: self.wiring,
            read_context: self.read_context.clone(),
        })
    }

    fn check(&self, call: &Call) -> Result<(), Error> {
        self.queued(call.clone()).map(drop)
    }

    async fn enqueue(&self, thread: &ThreadId, call: Call) -> Result<String, Error> {
        self.core.threads.enqueue(thread, self.queued(call)?).await
    }

    async fn wait(&self, thread: &ThreadId, run: &str) -> Result<Snapshot, Error> {
        self.snapshot(&self.core.threads.wait(thread, run).await?.view)
    }

    fn follow(
        self: Arc<Self>,
        thread: ThreadId,
        run: String,
        modes: StreamMode,
    ) -> Box<dyn AnyFollower> {
        let follower = Follower::new(self.core.threads.clone(), thread, run, modes, EventId(0));
        Box::new(Following::new(self, follower))
    }

    async fn state(&self, thread: &ThreadId, at: Option<u64>) -> Result<Snapshot, Error> {
        self.snapshot(&self.core.threads.view(thread, at).await?)
    }

    async fn history(
        &self,
        thread: &ThreadId,
        query: HistoryQuery,
    ) -> Result<Vec<Snapshot>, Error> {
        let filter = HistoryFilter {
            before: query.before.map(|checkpoint| checkpoint.0),
            limit: query.limit,
            source: query.source,
            metadata: query.metadata,
            with_results: true,
        };
        let views = self.core.threads.history(thread, &filter).await?;
        views.into_iter().map(|view| self.snapshot(&view)).collect()
    }

    async fn update(&self, thread: &ThreadId, update: Update) -> Result<u64, Error> {
        let mut onward = Onward::default();
        match update.as_node.as_deref() {
            None => {}
            Some(START_NAME) => onward.as_node = Some(START),
            Some("END") => onward.goes_to_end = true,
            Some(name) => onward.as_node = Some(input::node(self.wiring, name)?),
        }
        let action = Action::Update {
            update: self.read_update(update.values, false)?,
            onward,
            at: update.at.map(|checkpoint| checkpoint.0),
        };
        let making = (self.read_context)(&update.context.clone().into(), update.metadata.clone())?;
        let mut settings = self.core.settings.clone();
        settings.metadata = with_context(update.metadata, update.context);
        let request = CallRequest {
            program: self.core.program.clone(),
            context: making.await?,
            settings,
            sink: None,
            terms: None,
        };
        let threads = &self.core.threads;
        threads
            .update(thread, action, request, WhenBusy::Refuse)
            .await
    }

    async fn prune(&self, thread: &ThreadId, keep: usize) -> Result<bool, Error> {
        self.core.threads.prune::<S>(thread, keep).await
    }

    async fn check_threads(&self) -> Result<Report, Error> {
        self.core.threads.check::<S>(None, usize::MAX).await
    }

    #[cfg(feature = "inspect")]
    fn timeline(&self, thread: ThreadId) -> super::timeline::Timeline {
        super::timeline::Timeline::new(self.core.threads.timeline::<S>(thread, self.wiring))
    }

    fn worker(&self, choose_store: Option<Arc<ChooseStore>>) -> Worker {
        let read_context = self.read_context.clone();
        let make_context = move |run: RunInfo| -> BoxFuture<'static, _> {
            let mut metadata = run.metadata();
            let context = metadata.remove(CONTEXT_KEY).unwrap_or_else(|| json!({}));
            let making = read_context(&context, metadata);
            Box::pin(async { making?.await })
        };
        Worker::new(&self.core, Box::new(make_context), choose_store)
    }
}
