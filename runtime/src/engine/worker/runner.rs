//! Makes the call that a worker has decided on, with the types of one app.

use std::sync::Arc;

use async_trait::async_trait;

use super::{batcher::EventBatcher, mismatches::Mismatches};
use crate::{
    engine::{
        call::{CallSettings, Control, Durability},
        event::{StreamMode, inbox::Inbox},
        executor::{Program, spans::record_stop},
        thread::{
            Action, Threads,
            busy::WhenBusy,
            enqueue::action_of,
            request::{Assignment, CallRequest, Terms},
        },
    },
    error::{Error, ErrorKind, NodeError},
    state::GraphState,
    storage::{
        catalog::{Catalog, run::Request},
        checkpoint::ThreadId,
        record::metadata,
        runs::list::RunInfo,
        store::StoreHandle,
    },
    util::{future::BoxFuture, panic::catch_node, spans::within},
};

/// An app, as a worker needs it.
#[async_trait]
pub(crate) trait WorkerApp: Send + Sync {
    fn catalog(&self) -> &Catalog;

    /// The version of the app's state.
    fn state_version(&self) -> u32;

    /// Takes note of a run that does not fit the app's graph, and says whether to leave it queued.
    /// In a rolling deploy it may fit another worker's, so the others get one lease to begin it.
    fn leaves_to_others(&self, thread: &ThreadId, run: &str) -> bool;

    /// Whether the app's own control has signalled, so that it is to begin nothing more.
    fn is_stopping(&self) -> bool;

    /// Fails if the thread does not fit the app's graph.
    async fn check_loads(&self, thread: &ThreadId) -> Result<(), Error>;

    /// Does what `request` says, or without one goes on with what the log has.
    async fn carry_out(
        &self,
        thread: &ThreadId,
        assignment: Assignment,
        request: Option<Request>,
        control: &Control,
    ) -> Result<(), Error>;
}

pub(crate) type MakeContext<C> =
    dyn Fn(RunInfo) -> BoxFuture<'static, Result<Arc<C>, NodeError>> + Send + Sync;

/// Gives a run its own store, in place of the app's.
pub(crate) type ChooseStore = dyn Fn(&RunInfo) -> StoreHandle + Send + Sync;

pub(crate) struct AppRunner<S: GraphState, C> {
    pub(crate) program: Arc<dyn Program<S, C>>,
    pub(crate) threads: Threads,
    pub(crate) settings: CallSettings,
    pub(crate) make_context: Box<MakeContext<C>>,
    pub(crate) choose_store: Option<Arc<ChooseStore>>,
    pub(crate) mismatches: Mismatches,
}

#[async_trait]
impl<S: GraphState, C: Send + Sync + 'static> WorkerApp for AppRunner<S, C> {
    fn catalog(&self) -> &Catalog {
        &self.threads.catalog
    }

    fn state_version(&self) -> u32 {
        S::SCHEMA.version
    }

    fn leaves_to_others(&self, thread: &ThreadId, run: &str) -> bool {
        !self
            .mismatches
            .has_outlasted(thread, run, self.threads.lease)
    }

    fn is_stopping(&self) -> bool {
        self.settings.has_signal()
    }

    async fn check_loads(&self, thread: &ThreadId) -> Result<(), Error> {
        self.threads.check_loads::<S>(thread).await
    }

    async fn carry_out(
        &self,
        thread: &ThreadId,
        assignment: Assignment,
        request: Option<Request>,
        control: &Control,
    ) -> Result<(), Error> {
        let run = &assignment.row;
        let keep = StreamMode(run.options.keep);
        let mut settings = self.settings.clone();
        settings.apply(&run.options);
        settings.metadata = metadata::of_user(run.metadata.as_deref());
        settings.control = Some(control.clone());
        // Under `Exit` the log would not show that the run has begun, and a run that kills its
        // process would be begun for ever. Kept events are numbered by records that are stored.
        if settings.durability == Durability::Exit || run.options.keep != 0 {
            settings.durability = Durability::Sync;
        }
        let last_record = assignment.version.map_or(0, |version| version.sequence);
        let info = RunInfo::new(thread, run, request.is_none());
        if let Some(choose_store) = &self.choose_store {
            settings.store = Some(choose_store(&info));
        }
        let action = match request {
            Some(request) => action_of(
                request,
                self.program.topology(),
                last_record == 0,
                &mut settings,
            )?,
            None => Action::GoOn,
        };
        let context = settings.unless_cancelled(self.context(info)).await?;

        let batcher = EventBatcher::new(self.catalog(), thread, &assignment);
        let stream = (run.options.keep != 0).then(|| Inbox::open(keep | StreamMode::CHECKPOINTS));
        let (sink, inbox) = stream.unzip();
        let terms = Terms {
            id: Some(run.id.clone()),
            options: run.options.clone(),
            assignment: Some(assignment),
        };
        let mut request = CallRequest {
            program: self.program.clone(),
            context,
            settings,
            sink,
            terms: Some(Box::new(terms)),
        };
        let span = request.open_span(Some(thread.as_str()));
        let call = Box::pin(self.threads.run(thread, action, request, WhenBusy::Refuse));
        let call = within(span, call, |span, ended| {
            record_stop(span, ended.as_ref().map(|outcome| outcome.stop))
        });
        let Some(inbox) = inbox else {
            return call.await.map(drop);
        };
        tokio::select! {
            ended = call => ended.map(drop),
            never = batcher.run(inbox) => match never {},
        }
    }
}

impl<S: GraphState, C> AppRunner<S, C> {
    async fn context(&self, run: RunInfo) -> Result<Arc<C>, Error> {
        let mut making = Box::pin(async { (self.make_context)(run).await });
        catch_node(making.as_mut()).await.map_err(|cause| {
            let cause = Error::from(cause);
            let kind = if cause.kind() == ErrorKind::Panic {
                ErrorKind::Panic
            } else {
                ErrorKind::Node
            };
            Error::new(kind, "the worker could not make the run's context").caused_by(cause)
        })
    }
}
