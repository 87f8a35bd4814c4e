//! One graph's run. It is made of four parts, and this file only says in which order they act.

use std::{mem, ops::ControlFlow, sync::Arc};

use super::{
    attempt::{Halt, Halts, conclude},
    chain::ChainTip,
    dispatch::Dispatch,
    event::ExecutorEvent,
    outbox::Outbox,
    output::TaskOutput,
    parallel::StepTasks,
    position::Position,
    recorder::{Recorder, RunRole},
    spans, spare,
    stop::{Stop, StopRules},
};
use crate::{
    engine::{
        call::{Call, scope::PauseReason, task::TaskRef},
        ctx::Ctx,
        event::{StreamMode, UsageByModel, sink::Emitter},
        graph::{Job, targets::Payload},
    },
    error::{Error, NodeError},
    state::{
        GraphState,
        ops::{self, Tracked},
        undo::UndoLog,
    },
    storage::record::{Checkpoint, Fact, Source},
    util::{codec::Blob, future::BoxFuture, spans::within},
};

pub(crate) struct GraphRun<S: GraphState, C> {
    pub(super) position: Position<S, C>,
    pub(super) stop_rules: StopRules,
    pub(super) recorder: Recorder<S>,
    outbox: Outbox,
}

impl<S: GraphState, C: Send + Sync + 'static> GraphRun<S, C> {
    /// A run in which nothing is due yet. It is boxed, because a deep nest of subgraphs would
    /// otherwise have one on the stack at each level.
    pub(crate) fn new(
        graph: Arc<dyn Dispatch<S, C>>,
        state: Tracked<S>,
        ctx: Ctx<C>,
        role: RunRole<S>,
    ) -> Box<Self> {
        let scope = &ctx.task.scope;
        Box::new(Self {
            stop_rules: StopRules::new(scope, graph.topology()),
            recorder: Recorder::new(scope.clone(), graph.topology(), role),
            outbox: Outbox::new(scope.clone()),
            position: Position::new(graph, state, ctx),
        })
    }
}

/// One turn of the loop in `program`.
impl<S: GraphState, C: Send + Sync + 'static> GraphRun<S, C> {
    #[inline(always)]
    pub(super) fn reason_to_stop(&mut self) -> Result<Option<Stop>, Error> {
        self.stop_rules
            .check(self.position.scope(), self.position.frontier())
    }

    /// Whether the step is one task that can run in place, as most are. A resumed step does not
    /// count, because its task may have finished in an earlier call.
    #[inline]
    pub(super) fn has_lone_task(&self) -> bool {
        self.position.tasks().len() == 1
            && !self.stop_rules.is_resumed()
            && !self.call().settings.is_traced
            && !self.outbox.wants(StreamMode::TASKS)
            && !self.position.is_at_shared_subgraph()
    }

    #[inline]
    pub(super) fn lone_task_has_policy(&self) -> bool {
        self.position.has_policy(0)
    }

    #[inline]
    pub(super) fn lone_job(&mut self) -> Job<'_, S, C> {
        self.position.lone_job()
    }

    /// Ends a step with what its lone task returned, and says whether the run pauses.
    #[inline]
    pub(super) fn finish_lone_task(
        &mut self,
        mut result: Result<S::Update, NodeError>,
    ) -> Result<Option<PauseReason>, Error> {
        // The update is borrowed where it lies, because moving it is a measurable part of a step.
        let borrowed = match result {
            Ok(ref mut update) => Ok(update),
            Err(error) => Err(error),
        };
        self.finish_concluded(conclude(self.position.task(), borrowed))
    }

    /// Runs a lone task under its policy, and says whether the run pauses.
    pub(super) fn run_lone_policy(&mut self) -> BoxFuture<'_, Result<Option<PauseReason>, Error>> {
        let node = self.position.tasks()[0].node;
        // A stream's reader would hold up its timers, so it is spawned.
        if self.call().sink.is_some() || self.position.topology().removed(node).is_some() {
            return self.run_tasks();
        }
        Box::pin(async move {
            let mut output = TaskOutput::new(node, S::update());
            let (task, mut runner) = self.position.lone_runner();
            let ended = runner.run_with_policy(task, &mut output).await;
            self.position.end_lone_runner();
            self.position.keep_route(&mut output);
            self.finish_concluded(ended.map(|()| &mut output.update))
        })
    }

    #[inline(always)]
    fn finish_concluded(
        &mut self,
        ended: Result<&mut S::Update, Halt>,
    ) -> Result<Option<PauseReason>, Error> {
        match ended {
            Ok(update) => {
                ops::prepare::<S>(update);
                let node = self.position.tasks()[0].node;
                if self.call().sink.is_some() {
                    self.report_lone_update(node, update);
                }
                self.finish_step(|run, undo| run.apply_one(node, update, None, undo))?;
                Ok(None)
            }
            Err(halt) => {
                let mut halts = Halts::default();
                halts.add(self.position.task(), halt);
                halts.into_result(self.call())
            }
        }
    }

    #[inline(never)]
    fn report_lone_update(&mut self, node: usize, update: &S::Update) {
        let origin = || Emitter::current_origin().unwrap_or_else(|| self.position.task().origin());
        self.outbox.push_update::<S>(origin, node, update, false);
    }

    /// Runs any other step, and says whether the run pauses.
    pub(super) fn run_tasks(&mut self) -> BoxFuture<'_, Result<Option<PauseReason>, Error>> {
        if !self.call().settings.is_traced {
            return Box::pin(self.run_step());
        }
        let position = &self.position;
        let span = spans::step(
            position.topology().name,
            position.task().step,
            position.tasks().len(),
        );
        within(span, Box::pin(self.run_step()), |span, ended| {
            let stop = ended
                .as_ref()
                .map(|pause| pause.map_or(Stop::Done, Stop::Paused));
            spans::record_stop(span, stop);
        })
    }

    async fn run_step(&mut self) -> Result<Option<PauseReason>, Error> {
        let lends_spare = spare::lend(&mut self.position);
        let mut tasks = StepTasks::new(&self.position, &mut self.outbox);
        if self.stop_rules.is_resumed() {
            tasks.restore_finished()?;
        }
        let ran = tasks.run().await;
        let spare = lends_spare.then(|| spare::take_back(&self.position));
        let mut outputs = match ran? {
            ControlFlow::Continue(outputs) => outputs,
            ControlFlow::Break(reason) => return Ok(Some(reason)),
        };
        self.finish_step(|run, undo| match &mut outputs[..] {
            [only] => {
                run.position.keep_route(only);
                run.apply_one(only.node, &mut only.update, only.encoded.take(), undo)
            }
            several => run.apply_several(several, None, undo),
        })?;
        if let Some(spare) = spare.flatten() {
            self.position.state_mut().keep_spare(spare);
        }
        Ok(None)
    }

    /// Ends a step whose tasks have all finished: runs `apply`, and queues the checkpoint.
    ///
    /// A reducer, a router or the encoding may refuse the step. Then none of its writes is stored.
    #[inline]
    fn finish_step(
        &mut self,
        apply: impl FnOnce(&mut Self, &mut UndoLog<S>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        // After a refusal only `Durability::Exit` still needs the state, for the checkpoint that it
        // has postponed. The other modes have queued that one already, and so need no undo.
        let mut undo = UndoLog::new(self.recorder.postpones_checkpoints());
        self.stop_rules.count_step(self.position.frontier());
        self.position.frontier_mut().tasks.clear();
        if let Err(error) = apply(self, &mut undo).and_then(|()| self.settle(Source::Loop)) {
            self.position.state_mut().revert(&mut undo);
            if self.position.scope().is_recorded {
                _ = self.task().note(Fact::Refused);
            }
            return Err(error);
        }
        self.position.use_up_step();
        self.report_values();
        Ok(())
    }

    /// The update is recorded first, because applying it consumes it.
    #[inline]
    pub(super) fn apply_one(
        &mut self,
        node: usize,
        update: &mut S::Update,
        encoded: Option<Blob>,
        undo: &mut UndoLog<S>,
    ) -> Result<(), Error> {
        let topology = self.position.topology();
        let blame = |error| topology.blame(node, error);
        if self.recorder.wants_writes() {
            self.recorder
                .add_write(node, update, encoded)
                .map_err(blame)?;
        }
        self.position.apply_one(node, update, undo).map_err(blame)
    }

    pub(super) fn apply_several(
        &mut self,
        outputs: &mut [TaskOutput<S>],
        amended: Option<usize>,
        undo: &mut UndoLog<S>,
    ) -> Result<(), Error> {
        self.recorder.add_batch(outputs)?;
        let first = outputs.first().map(|output| output.node);
        let only_node = first.filter(|&node| outputs.iter().all(|output| output.node == node));
        self.recorder.set_last_node(only_node);
        self.position
            .apply_several(outputs, amended, undo, self.recorder.collected())
    }

    /// Works out the next step's tasks, and queues the checkpoint that holds them.
    #[inline]
    pub(super) fn settle(&mut self, source: Source) -> Result<(), Error> {
        let topology = self.position.topology();
        self.position.frontier_mut().settle(topology);
        self.checkpoint(source, false)
    }

    #[inline]
    pub(super) fn checkpoint(&mut self, source: Source, awaits_input: bool) -> Result<(), Error> {
        if self.position.scope().is_recorded {
            self.recorder.write_checkpoint(
                &self.position,
                source,
                awaits_input,
                &mut self.outbox,
            )?;
        }
        self.position.next_step();
        Ok(())
    }
}

/// Events, and what the run's owner takes from it in the end.
impl<S: GraphState, C: Send + Sync + 'static> GraphRun<S, C> {
    /// The next step's first task, through which the owner reaches the scope and records notes.
    pub(crate) fn task(&self) -> &TaskRef {
        self.position.task()
    }

    pub(crate) fn call(&self) -> &Call {
        self.position.call()
    }

    pub(crate) fn state(&self) -> Arc<S> {
        self.position.state().clone()
    }

    /// What its models have taken so far.
    pub(crate) fn usage(&self) -> UsageByModel {
        self.position.scope().meter.read()
    }

    /// Whether nothing is left to run.
    pub(crate) fn is_finished(&self) -> bool {
        self.position.tasks().is_empty()
    }

    pub(crate) fn report(&mut self, event: ExecutorEvent<S>) {
        self.outbox.push(event);
    }

    #[inline]
    pub(super) fn report_values(&mut self) {
        if self.outbox.wants(StreamMode::VALUES) {
            self.report(ExecutorEvent::Values(self.state()));
        }
    }

    pub(super) fn report_unfilled_joins(&mut self) {
        for join in self
            .position
            .frontier()
            .open_joins(self.position.topology())
        {
            self.report(ExecutorEvent::UnfilledJoin(join));
        }
    }

    #[inline]
    pub(super) fn has_events(&self) -> bool {
        !self.outbox.is_empty()
    }

    pub(crate) fn outbox(&mut self) -> &mut Outbox {
        &mut self.outbox
    }

    /// Queues the checkpoint that `Durability::Exit` has postponed, if there is one.
    pub(crate) fn queue_postponed(&mut self) -> Result<(), Error> {
        self.recorder
            .queue_postponed(self.position.state(), &mut self.outbox)
    }

    /// What a subgraph's nodes have written so far.
    pub(super) fn writes(&mut self) -> Option<&S::Update> {
        self.recorder.collected().map(|writes| &*writes)
    }

    /// Takes what a finished subgraph's nodes wrote, and the value that it gave to `END`.
    pub(super) fn take_writes_and_exit(&mut self) -> (S::Update, Option<Payload>) {
        let writes = self.recorder.collected().map(mem::take).unwrap_or_default();
        (writes, self.position.frontier_mut().exit.take())
    }

    /// Takes what the thread's next call starts from: the state, and the latest checkpoint with its
    /// place in the chain.
    pub(crate) fn take_latest(&mut self) -> (Tracked<S>, ChainTip, Checkpoint) {
        let (tip, latest) = self
            .recorder
            .chain()
            .map(|chain| chain.finish())
            .unwrap_or_default();
        (self.take_state(), tip, latest)
    }

    /// Takes the state with its indexes. The run still shares the state itself.
    pub(super) fn take_state(&mut self) -> Tracked<S> {
        let shared = Tracked::new(self.state());
        mem::replace(self.position.state_mut(), shared)
    }
}
