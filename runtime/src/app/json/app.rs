//! The app whose types are erased.

use std::{fmt, future::ready, sync::Arc};

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{
    call::{Call, Cancel, HistoryQuery, Update},
    dispatcher::set_dispatcher,
    erased::AnyApp,
    event::Follow,
    input,
    outline::Outline,
    snapshot::Snapshot,
    typed::{ReadContext, TypedApp},
};
use crate::{
    app::{App, CheckpointId, Supplies, Worker, dispatch::Dispatcher},
    engine::{ctx::question::Question, event::StreamMode, graph::Graph, thread::outcome::own_run},
    error::{Error, NodeError},
    storage::{
        catalog::run::RunStatus,
        checkpoint::ThreadId,
        documents::Documents,
        runs::{cancel, list::RunInfo},
        store::StoreHandle,
        upkeep::Report,
    },
};

impl<G: Graph, X> App<G, X> {
    /// The app with its types erased. Every call gets the app's context, whatever it brings.
    pub fn json(&self) -> JsonApp
    where
        X: Supplies<G::Context>,
    {
        let context = self.context.supply();
        self.erased(Arc::new(move |_, _| {
            Ok(Box::pin(ready(Ok(context.clone()))))
        }))
    }

    /// As [`json`](Self::json), for a graph whose context depends on the call. `make_context` gets
    /// the call's [`context`](Call::context) as a `T`, and its metadata. It is called as that of
    /// [`worker_with`](Self::worker_with) is. A context that is no `T` is refused before a run is
    /// stored. If callers have no say in the context, take `()`.
    pub fn json_with<T, F>(
        &self,
        make_context: impl Fn(T, Map<String, Value>) -> F + Send + Sync + 'static,
    ) -> JsonApp
    where
        T: DeserializeOwned + Send + 'static,
        F: Future<Output = Result<G::Context, NodeError>> + Send + 'static,
    {
        let make_context = Arc::new(make_context);
        self.erased(Arc::new(move |context, metadata| {
            let given = input::context::<T>(context)?;
            let make_context = make_context.clone();
            Ok(Box::pin(async move {
                make_context(given, metadata).await.map(Arc::new)
            }))
        }))
    }

    /// Has `dispatcher` hand this app's runs and timers to its [workers](Self::worker), which then
    /// no longer poll for them. Set it in every process that uses the app.
    #[must_use]
    pub fn with_dispatcher(self, dispatcher: impl Dispatcher) -> Self {
        self.edit(|core| set_dispatcher(core, Arc::new(dispatcher), G::WIRING))
    }

    fn erased(&self, read_context: Arc<ReadContext<G::Context>>) -> JsonApp {
        JsonApp {
            erased: Arc::new(TypedApp {
                core: self.core.clone(),
                wiring: G::WIRING,
                read_context,
            }),
            outline: Outline(G::WIRING),
            state_schema: None,
            context_schema: None,
            answer_schemas: Arc::default(),
        }
    }
}

/// An [`App`] of any graph, from [`App::json`]. Clones are cheap. [The module](super) has an
/// example.
///
/// Each method fails as its typed counterpart does, and with
/// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) for JSON that does not fit. What
/// needs no graph, such as lists and metadata, is in [`Directory`](super::Directory).
#[derive(Clone)]
pub struct JsonApp {
    erased: Arc<dyn AnyApp>,
    outline: Outline,
    state_schema: Option<Arc<Value>>,
    context_schema: Option<Arc<Value>>,
    answer_schemas: Arc<Map<String, Value>>,
}

impl JsonApp {
    /// As [`App::with_dispatcher`].
    #[must_use]
    pub fn with_dispatcher(mut self, dispatcher: impl Dispatcher) -> Self {
        self.erased = self.erased.with_dispatcher(Arc::new(dispatcher));
        self
    }

    /// Tells clients the JSON schema of the state, such as `schemars::schema_for!(MyState)`.
    #[must_use]
    pub fn with_state_schema(mut self, schema: impl Into<Value>) -> Self {
        self.state_schema = Some(Arc::new(schema.into()));
        self
    }

    /// The same for a call's context.
    #[must_use]
    pub fn with_context_schema(mut self, schema: impl Into<Value>) -> Self {
        self.context_schema = Some(Arc::new(schema.into()));
        self
    }

    /// The same for the answer to a `Q`.
    #[must_use]
    pub fn with_answer_schema<Q: Question>(mut self, schema: impl Into<Value>) -> Self {
        Arc::make_mut(&mut self.answer_schemas).insert(Q::NAME.into(), schema.into());
        self
    }

    /// The state's schema. If none was given, it only names the fields.
    pub fn state_schema(&self) -> Value {
        match &self.state_schema {
            Some(schema) => Value::clone(schema),
            None => self.outline.state_schema(),
        }
    }

    /// The context's schema, if it was given.
    pub fn context_schema(&self) -> Option<&Value> {
        self.context_schema.as_deref()
    }

    /// The schema of the answer to the question with this [name](Question::NAME), if it was given.
    pub fn answer_schema(&self, question: &str) -> Option<&Value> {
        self.answer_schemas.get(question)
    }

    /// The state's schema, narrowed to [what a run takes](Outline::inputs).
    pub fn input_schema(&self) -> Value {
        let mut schema = self.state_schema();
        let inputs = self.outline.inputs();
        if let Some(Value::Object(fields)) = schema.get_mut("properties") {
            fields.retain(|field, _| inputs.iter().any(|(name, _)| name == field));
            let required = inputs.iter().filter(|(_, is_required)| *is_required);
            schema["required"] = required.map(|(name, _)| *name).collect();
        }
        schema
    }

    /// The app's [name](App::with_name), or else that of the graph's type.
    pub fn name(&self) -> &str {
        self.erased.catalog().app_name()
    }

    /// The graph's nodes and edges.
    pub fn outline(&self) -> Outline {
        self.outline
    }

    /// Checks the call's input, context and nodes, as `enqueue` would. It reads no thread.
    pub fn check(&self, call: &Call) -> Result<(), Error> {
        self.erased.check(call)
    }

    /// Stores the call as a run, and returns that run's id.
    pub async fn enqueue(&self, thread: &str, call: Call) -> Result<String, Error> {
        on_thread(thread, async |id| self.erased.enqueue(id, call).await).await
    }

    /// Waits until the run has finished or paused, and returns the thread as the run left it.
    pub async fn wait(&self, thread: &str, run: &str) -> Result<Snapshot, Error> {
        on_thread(thread, async |id| self.erased.wait(id, run).await).await
    }

    /// The run's events.
    pub fn follow(&self, thread: &str, run: &str, modes: StreamMode) -> Result<Follow, Error> {
        let source = self
            .erased
            .clone()
            .follow(ThreadId::new(thread)?, run.into(), modes);
        Ok(Follow(source))
    }

    /// Ends the run, and returns the status that it has ended with.
    pub async fn cancel(&self, thread: &str, run: &str, how: Cancel) -> Result<RunStatus, Error> {
        let catalog = self.erased.catalog();
        on_thread(thread, async |id| {
            own_run(catalog, id, run).await?;
            let ended = cancel::cancel(catalog, id, run, how == Cancel::RollBack).await?;
            Ok(ended.status())
        })
        .await
    }

    /// As [`cancel`](Self::cancel), but returns as soon as the request is stored.
    pub async fn request_cancel(&self, thread: &str, run: &str, how: Cancel) -> Result<(), Error> {
        let catalog = self.erased.catalog();
        on_thread(thread, async |id| {
            own_run(catalog, id, run).await?;
            cancel::ask(catalog, id, run, how == Cancel::RollBack).await
        })
        .await
    }

    /// The thread as it stands, or at a checkpoint.
    pub async fn state(&self, thread: &str, at: Option<CheckpointId>) -> Result<Snapshot, Error> {
        let at = at.map(|checkpoint| checkpoint.0);
        on_thread(thread, async |id| self.erased.state(id, at).await).await
    }

    /// The thread's checkpoints, newest first.
    pub async fn history(&self, thread: &str, query: HistoryQuery) -> Result<Vec<Snapshot>, Error> {
        on_thread(thread, async |id| self.erased.history(id, query).await).await
    }

    /// The thread's history for a page that follows it.
    #[cfg(feature = "inspect")]
    pub fn timeline(&self, thread: &str) -> Result<super::timeline::Timeline, Error> {
        Ok(self.erased.timeline(ThreadId::new(thread)?))
    }

    /// Writes to the thread, and returns the checkpoint that this has made.
    pub async fn update(&self, thread: &str, update: Update) -> Result<CheckpointId, Error> {
        let made = on_thread(thread, async |id| self.erased.update(id, update).await);
        made.await.map(CheckpointId)
    }

    /// [Prunes](crate::Thread::prune) the thread, and says whether that removed anything.
    pub async fn prune(&self, thread: &str, keep: usize) -> Result<bool, Error> {
        on_thread(thread, async |id| self.erased.prune(id, keep).await).await
    }

    /// As [`App::check_threads`].
    pub async fn check_threads(&self) -> Result<Report, Error> {
        self.erased.check_threads().await
    }

    /// The documents of `program` in the app's checkpointer.
    pub fn documents(&self, program: &str) -> Documents {
        Documents::new(self.erased.catalog().db.clone(), program)
    }

    /// A worker for this app.
    pub fn worker(&self) -> Worker {
        self.erased.worker(None)
    }

    /// A worker that gives each run the store that `choose` returns for it.
    pub fn worker_with_store(
        &self,
        choose: impl Fn(&RunInfo) -> StoreHandle + Send + Sync + 'static,
    ) -> Worker {
        self.erased.worker(Some(Arc::new(choose)))
    }
}

/// Validates the id, runs `work`, and names the thread in any error of `work`.
pub(super) async fn on_thread<T>(
    thread: &str,
    work: impl AsyncFnOnce(&ThreadId) -> Result<T, Error>,
) -> Result<T, Error> {
    let result = work(&ThreadId::new(thread)?).await;
    result.map_err(|error| error.on_thread(thread))
}

impl fmt::Debug for JsonApp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JsonApp").field(&self.name()).finish()
    }
}
