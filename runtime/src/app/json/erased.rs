//! The part of a [`JsonApp`](super::JsonApp) that knows the types of the state and the context.

use std::{future::pending, sync::Arc};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    call::{self, CONTEXT_KEY, Call, HistoryQuery, Resume, Target, Update},
    event::{AnyFollower, Event},
    input::{self, invalid, invalid_field},
    output,
    snapshot::{Level, Snapshot},
};
use crate::{
    app::{
        Worker,
        dispatch::{Dispatcher, EnqueueCall},
        thread_ref::{AppCore, AppDispatcher},
    },
    engine::{
        event::StreamMode,
        graph::{topology::START, wiring::Wiring},
        thread::{
            Action, Amendment, Onward,
            busy::WhenBusy,
            enqueue::QueuedCall,
            follow::{Followed, Follower},
            history::HistoryFilter,
            request::CallRequest,
            view::CheckpointView,
        },
        worker::runner::ChooseStore,
    },
    error::{Error, NodeError},
    state::{GraphState, ops},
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

/// Reads a call's context, and returns the work that makes the graph's from that and the call's
/// metadata. The work is dropped unpolled if the context is only checked.
pub(super) type ReadContext<C> =
    dyn Fn(&Value, Map<String, Value>) -> Result<Making<C>, Error> + Send + Sync;

type Making<C> = BoxFuture<'static, Result<Arc<C>, NodeError>>;

pub(super) struct TypedApp<S: GraphState, C> {
    pub(super) core: Arc<AppCore<S, C>>,
    pub(super) wiring: &'static Wiring,
    pub(super) read_context: Arc<ReadContext<C>>,
}

impl<S: GraphState, C: Send + Sync + 'static> TypedApp<S, C> {
    fn read_update(&self, json: Value, is_input: bool) -> Result<S::Update, Error> {
        let mut update = S::update();
        for (field, write) in input::stored_writes(self.wiring, json, is_input)? {
            let one =
                S::Update::deserialize(json!({ field.stored_name: write })).map_err(|cause| {
                    let cause = cause.to_string();
                    let named = format!("field `{}`: ", field.name);
                    invalid_field(field, cause.strip_prefix(&named).unwrap_or(&cause))
                })?;
            ops::append::<S>(&mut update, one);
        }
        Ok(update)
    }

    fn resume(&self, resume: Resume, at: Option<u64>) -> Result<Action<S>, Error> {
        if resume.update.is_none() && resume.go_to.is_empty() && at.is_none() {
            return Ok(Action::Resume(resume.answers));
        }
        let goes_to_end = resume
            .go_to
            .iter()
            .any(|target| matches!(target, Target::End));
        let tasks = input::tasks(self.wiring, self.core.program.types(), &resume.go_to)?;
        if goes_to_end && !(tasks.is_empty() && resume.answers.is_empty()) {
            return Err(invalid(
                "going to the end drops all that is due, so it takes no answer or other target",
            ));
        }
        if at.is_some() && !resume.answers.is_empty() {
            return Err(invalid(
                "an earlier checkpoint has no open question; replay it, and answer then",
            ));
        }
        Ok(Action::Amend(Box::new(Amendment {
            update: self.read_update(resume.update.unwrap_or_default(), false)?,
            tasks,
            goes_to_end,
            at,
            answers: resume.answers,
        })))
    }

    fn queued(&self, call: Call) -> Result<QueuedCall<S>, Error> {
        let at = call.at.map(|checkpoint| checkpoint.0);
        let mut failure = None;
        let action = match call.action {
            call::Action::Input(input) => Action::Input {
                input: self.read_update(input, true)?,
                refuse_if_paused: false,
                at,
            },
            call::Action::Resume(resume) => self.resume(resume, at)?,
            call::Action::Replay(_) if at.is_some() => {
                return Err(invalid("a replay names its own checkpoint; leave `at` out"));
            }
            call::Action::Replay(checkpoint) => Action::Replay(checkpoint.0),
            call::Action::Fail(message) => {
                failure = Some(message);
                Action::Resume(Vec::new())
            }
        };
        let app = &self.core.settings;
        let mut settings = app.clone();
        drop((self.read_context)(
            &call.context.clone().into(),
            Map::new(),
        )?);
        settings.metadata = with_context(call.metadata, call.context);
        settings.recursion_limit = call.recursion_limit.unwrap_or(app.recursion_limit);
        settings.durability = call.durability.unwrap_or(app.durability);
        let before = input::breakpoints(self.wiring, &call.interrupt_before)?;
        settings.interrupt_before.extend(before);
        let after = input::breakpoints(self.wiring, &call.interrupt_after)?;
        settings.interrupt_after.extend(after);

        let mut options = settings.options_beyond(app, false);
        options.keep = call.keep_events.beyond_the_log().0;
        let mut not_before_ms = 0;
        if !call.delay.is_zero() {
            not_before_ms = self.catalog().clock.ms_after(call.delay);
        }
        Ok(QueuedCall {
            action,
            failure,
            settings,
            options,
            id: call.id,
            when_busy: call.when_busy,
            not_before_ms,
        })
    }

    fn snapshot(&self, view: &CheckpointView<S>) -> Result<Snapshot, Error> {
        let level = Level {
            wiring: self.wiring,
            types: self.core.program.types(),
            state: view.before().clone(),
            checkpoint: &view.checkpoint,
            journal: &view.journal,
            results: &view.results,
        };
        let mut snapshot = level.snapshot(view.id, output::values(&**view.values())?)?;
        snapshot.stop_reason = view.stop.reason;
        Ok(snapshot)
    }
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
        Box::new(Following {
            app: self,
            follower,
            has_ended: false,
        })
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

/// A call's metadata as it is stored, which is where its context is kept.
fn with_context(
    mut metadata: Map<String, Value>,
    context: Map<String, Value>,
) -> Map<String, Value> {
    metadata.remove(CONTEXT_KEY);
    if !context.is_empty() {
        metadata.insert(CONTEXT_KEY.into(), context.into());
    }
    metadata
}

pub(super) fn set_dispatcher<S: GraphState, C: Send + Sync + 'static>(
    core: &mut AppCore<S, C>,
    dispatcher: Arc<dyn Dispatcher>,
    wiring: &'static Wiring,
) {
    core.dispatch = Some(Arc::new(AppDispatcher {
        dispatcher: dispatcher.clone(),
        wiring,
        enqueuer,
    }));
    Arc::make_mut(&mut core.threads.catalog).post = Some(Arc::new(move |app, thread| {
        let dispatcher = dispatcher.clone();
        Box::pin(async move { dispatcher.post(&app, thread.as_str()).await })
    }));
}

/// Queues calls with any context, since a worker need not make its own from that.
fn enqueuer<S: GraphState, C: Send + Sync + 'static>(
    core: AppCore<S, C>,
    wiring: &'static Wiring,
) -> Arc<EnqueueCall> {
    let app = Arc::new(TypedApp {
        core: Arc::new(core),
        wiring,
        read_context: Arc::new(|_, _| Ok(Box::pin(pending()))),
    });
    Arc::new(move |thread, call| {
        let app = app.clone();
        Box::pin(async move { app.core.threads.enqueue(&thread, app.queued(call)?).await })
    })
}

struct Following<S: GraphState, C> {
    app: Arc<TypedApp<S, C>>,
    follower: Follower<S>,
    has_ended: bool,
}

impl<S: GraphState, C: Send + Sync + 'static> Following<S, C> {
    async fn read(&mut self) -> Result<Option<(EventId, Event)>, Error> {
        loop {
            match self.follower.next().await? {
                Followed::Event(id, event) => {
                    if let Some(event) = Event::of_queued::<S>(self.app.wiring, event)? {
                        return Ok(Some((id, event)));
                    }
                }
                Followed::End(id, outcome) => {
                    let snapshot = self.app.snapshot(&outcome.view)?;
                    return Ok(Some((id, Event::End(Box::new(snapshot)))));
                }
                Followed::Nothing => return Ok(None),
            }
        }
    }
}

#[async_trait]
impl<S: GraphState, C: Send + Sync + 'static> AnyFollower for Following<S, C> {
    async fn next(&mut self) -> Option<Result<(EventId, Event), Error>> {
        if self.has_ended {
            return None;
        }
        let next = self.read().await.transpose();
        self.has_ended = matches!(next, None | Some(Err(_) | Ok((_, Event::End(_)))));
        next
    }

    fn is_live(&self) -> bool {
        self.follower.is_live
    }
}
