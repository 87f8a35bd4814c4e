//! The way into a call, and the types behind the traits of `untyped`.

use std::{any::Any, sync::Arc};

use super::{
    Action, HotThreads, Threads,
    busy::WhenBusy,
    call::Ended,
    load::LoadedThread,
    outcome::CallOutcome,
    request::CallRequest,
    untyped::{AnyCall, AnyLoaded, AnyRun, Built, Request},
    view::CheckpointView,
};
use crate::{
    engine::{
        call::{CallSettings, task::TaskRef},
        executor::{GraphRun, Program, Stop, outbox::Outbox},
    },
    error::Error,
    state::GraphState,
    storage::{
        checkpoint::{Head, Status, ThreadId, Version},
        log::writer::LogWriter,
        record::{Checkpoint, journal::Journal},
    },
    util::future::BoxFuture,
};

impl Threads {
    pub(crate) async fn run<S: GraphState, C: Send + Sync + 'static>(
        &self,
        thread: &ThreadId,
        action: Action<S>,
        request: CallRequest<S, C>,
        when_busy: WhenBusy,
    ) -> Result<CallOutcome<S>, Error> {
        let call = TypedCall::new(self, thread, &action, &request)?;
        match self.run_untyped(&call.untyped(), when_busy).await? {
            Ended::Ran {
                stop,
                view,
                dropped,
                usage,
            } => Ok(CallOutcome {
                stop,
                view: typed_view(view),
                dropped,
                usage,
            }),
            Ended::Repeat(run) => Box::pin(self.outcome_of(thread, &run)).await,
        }
    }

    /// Returns the id of the update's checkpoint.
    pub(crate) async fn update<S: GraphState, C: Send + Sync + 'static>(
        &self,
        thread: &ThreadId,
        action: Action<S>,
        request: CallRequest<S, C>,
        when_busy: WhenBusy,
    ) -> Result<u64, Error> {
        let call = TypedCall::new(self, thread, &action, &request)?;
        let view = self.update_untyped(&call.untyped(), when_busy).await?;
        Ok(typed_view::<S>(view).id)
    }
}

fn typed_view<S: GraphState>(view: Box<dyn Any + Send>) -> CheckpointView<S> {
    *view.downcast().expect("a run has the types of its call")
}

pub(super) struct TypedCall<'a, S: GraphState, C> {
    pub(super) threads: &'a Threads,
    thread: &'a ThreadId,
    pub(super) action: &'a Action<S>,
    pub(super) request: &'a CallRequest<S, C>,
}

impl<'a, S: GraphState, C: Send + Sync + 'static> TypedCall<'a, S, C> {
    fn new(
        threads: &'a Threads,
        thread: &'a ThreadId,
        action: &'a Action<S>,
        request: &'a CallRequest<S, C>,
    ) -> Result<Self, Error> {
        action.check_jump(request.program.topology(), &request.settings.start_at)?;
        Ok(Self {
            threads,
            thread,
            action,
            request,
        })
    }

    fn untyped(&self) -> Request<'_> {
        Request {
            thread: self.thread,
            intent: self.action.intent(),
            settings: &self.request.settings,
            terms: self.request.terms(),
            typed: self,
        }
    }
}

impl<S: GraphState, C: Send + Sync + 'static> AnyCall for TypedCall<'_, S, C> {
    fn load(&self, head: Option<Head>) -> BoxFuture<'_, Result<Box<dyn AnyLoaded + '_>, Error>> {
        Box::pin(async move {
            let thread = self.threads.take(self.thread, head).await?;
            Ok(Box::new(TypedLoaded { call: self, thread }) as Box<dyn AnyLoaded>)
        })
    }
}

struct TypedLoaded<'a, S: GraphState, C> {
    call: &'a TypedCall<'a, S, C>,
    thread: LoadedThread<S>,
}

impl<S: GraphState, C: Send + Sync + 'static> AnyLoaded for TypedLoaded<'_, S, C> {
    fn latest(&self) -> &Checkpoint {
        &self.thread.latest
    }

    fn journal(&self) -> &Journal {
        &self.thread.journal
    }

    fn build<'a>(
        self: Box<Self>,
        log: &'a Arc<LogWriter>,
        head: Option<Head>,
        settings: &'a CallSettings,
        finishes_repeat: bool,
    ) -> BoxFuture<'a, Result<Built, Error>>
    where
        Self: 'a,
    {
        Box::pin(
            self.call
                .start(self.thread, log, head, settings, finishes_repeat),
        )
    }
}

pub(super) struct TypedRun<S: GraphState, C> {
    pub(super) program: Arc<dyn Program<S, C>>,
    pub(super) run: Box<GraphRun<S, C>>,
}

impl<S: GraphState, C: Send + Sync + 'static> AnyRun for TypedRun<S, C> {
    fn task(&self) -> &TaskRef {
        self.run.task()
    }

    fn is_finished(&self) -> bool {
        self.run.is_finished()
    }

    fn outbox(&mut self) -> &mut Outbox {
        self.run.outbox()
    }

    fn drive(&mut self) -> BoxFuture<'_, Result<Stop, Error>> {
        Box::pin(self.program.drive(&mut self.run))
    }

    fn queue_postponed(&mut self) -> Result<(), Error> {
        self.run.queue_postponed()
    }

    fn keep_hot(
        &mut self,
        hot: &HotThreads,
        thread: &ThreadId,
        version: Version,
        status: Status,
        journal: Journal,
    ) -> Result<Box<dyn Any + Send>, Error> {
        let (state, tip, latest) = self.run.take_latest();
        let loaded = LoadedThread {
            state,
            tip,
            latest,
            journal,
        };
        let view = CheckpointView::of(&loaded, Some(status));
        hot.put(thread, version, loaded);
        Ok(Box::new(view?))
    }
}
