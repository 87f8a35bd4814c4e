//! What every call brings with it, and the call that has no thread.

use std::sync::{Arc, LazyLock, OnceLock};

use tracing::Span;

use super::jump::refuse_workers;
use crate::{
    engine::{
        call::{CallSettings, scope::PauseReason, task::TaskRef},
        ctx::Ctx,
        event::{UsageByModel, sink::Sink},
        executor::{GraphRun, Program, RunRole, Stop, inputs::Beginning, spans},
    },
    error::{Error, ErrorKind},
    state::{GraphState, ops::Tracked},
    storage::{
        catalog::{row::Found, run::StoredRun},
        checkpoint::Version,
        log::writer::LogWriter,
        record::{Source, call::CallOptions, journal::Journal},
    },
    util::{id::random, sync::lock},
};

/// All that a call needs, apart from what it does.
pub(crate) struct CallRequest<S: GraphState, C> {
    pub(crate) program: Arc<dyn Program<S, C>>,
    pub(crate) context: Arc<C>,
    pub(crate) settings: CallSettings,
    pub(crate) sink: Option<Sink>,
    /// Most calls have none.
    pub(crate) terms: Option<Box<Terms>>,
}

/// What the log is to say of a call on a thread, so that it can be repeated or gone on with.
#[derive(Default)]
pub(crate) struct Terms {
    pub(crate) id: Option<String>,
    pub(crate) options: CallOptions,
    /// Present if a worker makes the call.
    pub(crate) assignment: Option<Assignment>,
}

static NO_TERMS: LazyLock<Terms> = LazyLock::new(Terms::default);

/// A worker's decision to carry out a run.
pub(crate) struct Assignment {
    /// The version of the head that the decision was made for. At any other the call is refused.
    pub(crate) version: Option<Version>,
    pub(crate) row: Found<StoredRun>,
    /// Answers count as given at this time, and the timers fire that are due by it. So an answer
    /// that was queued before its deadline wins, however late its worker is.
    pub(crate) as_of_ms: u64,
    pub(crate) progress: Arc<CallProgress>,
}

/// What a call tells its worker.
#[derive(Default)]
pub(crate) struct CallProgress {
    /// Its epoch, once it has claimed the thread.
    pub(crate) epoch: OnceLock<u64>,
    /// The run's row, once that has been told how the call ended.
    pub(crate) settled: OnceLock<Found<StoredRun>>,
}

impl<S: GraphState, C: Send + Sync + 'static> CallRequest<S, C> {
    pub(super) fn terms(&self) -> &Terms {
        self.terms.as_deref().unwrap_or(&NO_TERMS)
    }

    /// Decides for the whole call whether it is traced.
    pub(crate) fn open_span(&mut self, thread: Option<&str>) -> Span {
        let span = spans::run(self.program.topology().name, thread);
        self.settings.is_traced = !span.is_disabled();
        span
    }

    /// Makes the call's shared state, and returns the `Ctx` of the root graph's first task.
    pub(super) fn root_ctx(
        &self,
        settings: CallSettings,
        log: Option<Arc<LogWriter>>,
        journal: Journal,
        run: u64,
        step: i64,
    ) -> Ctx<C> {
        let task = TaskRef::root(settings, log, self.sink.clone(), journal, run, step);
        Ctx::of(self.context.clone(), task)
    }

    /// Runs the graph from its default state, and stores nothing.
    pub(crate) async fn run_alone(self, input: S::Update) -> Result<(Arc<S>, UsageByModel), Error> {
        let start_at = &self.settings.start_at;
        refuse_workers(start_at, self.program.topology())?;
        let ctx = self.root_ctx(self.settings.clone(), None, Journal::default(), random(), 0);
        let state = Tracked::new(Arc::default());
        let mut run = GraphRun::new(self.program.clone(), state, ctx, RunRole::Unstored);
        if start_at.is_empty() {
            run.enter(input, Beginning::Fresh, Source::Loop)?;
        } else {
            run.enter_at(start_at, input, Vec::new())?;
        }
        let stop = self
            .settings
            .unless_cancelled(self.program.drive(&mut run))
            .await;
        run.outbox().deliver().await;
        match stop? {
            Stop::Done => Ok((run.state(), run.usage())),
            Stop::Paused(PauseReason::Sleeping) => {
                let message = "a node sleeps, but the run has no thread to wait on; use \
                               `with_checkpointer` and `thread`, or `invoke_within` for a graph \
                               that a node calls";
                Err(Error::new(ErrorKind::Paused, message))
            }
            Stop::Paused(_) => Err(paused_without_thread(&lock(&run.call().journal))),
        }
    }
}

fn paused_without_thread(journal: &Journal) -> Error {
    let open = journal.open_questions();
    let Some(first) = open.first() else {
        let message = "the run was stopped, and without a thread it cannot be resumed";
        return Error::new(ErrorKind::Paused, message);
    };
    let message = "it asked a question, but the run has no thread to wait on; use \
                   `with_checkpointer` and `thread`, or `invoke_within` for a graph that a node \
                   calls";
    Error::new(ErrorKind::Paused, message).in_node(&first.question.nodes.join("/"))
}
