//! One graph's run. It is made of four parts, and this file only says in which order they act.

use std::{mem, ops::ControlFlow, sync::Arc};

use super::{
    attempt::{Halt, Halts, conclude},
    chain::ChainTip,
    dispatch::Dispatch,
    event::ExecutorEvent,
    frontier::Frontier,
    inputs::{self, Beginning},
    outbox::{Outbox, yield_to_reader},
    output::TaskOutput,
    parallel::StepTasks,
    position::Position,
    recorder::{Recorder, RunRole},
    spans, spare,
    stop::{Stop, StopRules},
};
use crate::{
    engine::{
        batch::{self, Batch},
        call::{Call, scope::PauseReason, task::TaskRef},
        ctx::Ctx,
        event::{StreamMode, UsageByModel, sink::Emitter},
        graph::{Job, targets::Payload, topology::START},
    },
    error::{Error, NodeError},
    state::{
        GraphState,
        ops::{self, Tracked},
        undo::UndoLog,
    },
    storage::record::{Checkpoint, Fact, Source, StoredFrontier},
    util::{codec::Blob, future::BoxFuture, spans::within},
};

pub(crate) struct GraphRun<S: GraphState, C> {
    position: Position<S, C>,
    stop_rules: StopRules,
    recorder: Recorder<S>,
    outbox: Outbox,
}

/// The ways into a run. They only queue records, so a call that fails in one has stored nothing.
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

    /// Applies new input and routes from `START`. The state must not be used if this fails.
    pub(crate) fn enter(
        &mut self,
        mut input: S::Update,
        beginning: Beginning,
        source: Source,
    ) -> Result<(), Error> {
        let wiring = self.position.wiring();
        inputs::check_given::<S>(wiring, self.position.state(), &input, beginning)?;
        ops::prepare::<S>(&mut input);
        *self.position.frontier_mut() = Frontier::default();
        self.stop_rules.set_resumed(false);
        self.apply_one(START, &mut input, None, &mut UndoLog::new(false))?;
        inputs::check_applied::<S>(wiring, self.position.state())?;
        self.settle(source)?;
        self.position.scope().mark_first_step();
        Ok(())
    }

    /// Applies new input and makes only `nodes` due, so without any the run has ended. Of a begun
    /// step, only the writes of the `finished` tasks go on.
    pub(crate) fn enter_at(
        &mut self,
        nodes: &[usize],
        input: S::Update,
        finished: Vec<TaskOutput<S>>,
    ) -> Result<(), Error> {
        self.keep_finished(finished)?;
        *self.position.frontier_mut() = Frontier::default();
        self.jump(nodes, input)
    }

    /// Makes the tasks of `next` due, and passes the breakpoints before them.
    pub(crate) fn restore(&mut self, next: &StoredFrontier) -> Result<(), Error> {
        *self.position.frontier_mut() = Frontier::restore(next, self.position.topology())?;
        self.stop_rules.set_resumed(true);
        Ok(())
    }

    /// Goes on after the checkpoint `latest`. The call before may have ended between that and a
    /// pause that was due there, so the breakpoints count unless the journal is past them.
    pub(crate) fn resume(&mut self, latest: &Checkpoint) -> Result<(), Error> {
        self.restore(&latest.next)?;
        let scope = self.position.scope();
        if latest.is_after_start() {
            scope.mark_first_step();
        }
        if scope.with_journal(|journal| journal.is_past_breakpoints())? {
            return Ok(());
        }
        self.stop_rules.set_resumed(false);
        for name in latest.last_nodes() {
            if let Some(node) = self.position.topology().find(name) {
                self.stop_rules.pause_after(node);
            }
        }
        Ok(())
    }

    /// Records that input has arrived. Of a begun step, only the writes of the `finished` tasks go
    /// on.
    pub(crate) fn announce_input(&mut self, finished: Vec<TaskOutput<S>>) -> Result<(), Error> {
        self.keep_finished(finished)?;
        self.checkpoint(Source::Input, true)
    }

    /// Applies the writes of the `finished` tasks, and follows no edge.
    fn keep_finished(&mut self, mut finished: Vec<TaskOutput<S>>) -> Result<(), Error> {
        if finished.is_empty() {
            return Ok(());
        }
        self.recorder.add_batch(&mut finished)?;
        let topology = self.position.topology();
        let updates = finished
            .into_iter()
            .map(|task| (topology.name_of(task.node).into(), task.update));
        batch::apply(
            self.position.state_mut(),
            updates.collect(),
            &mut UndoLog::new(false),
            None,
        )
    }

    /// Acts as a step in which `node` wrote `update`, after the `finished` tasks. No task may be
    /// due.
    pub(crate) fn update_as(
        &mut self,
        node: usize,
        mut update: S::Update,
        mut finished: Vec<TaskOutput<S>>,
    ) -> Result<(), Error> {
        let undo = &mut UndoLog::new(false);
        ops::prepare::<S>(&mut update);
        // The update may reach `END(value)` again.
        self.position.frontier_mut().exit = None;
        if !finished.is_empty() {
            // The update amends its own node's task. A worker may have many, so it amends none of
            // those.
            let amends = node != START && !self.position.topology().nodes[node].worker;
            self.apply_several(&mut finished, amends.then_some(node), undo)?;
        }
        self.apply_one(node, &mut update, None, undo)?;
        self.settle(Source::Update)
    }

    /// Acts as a step that wrote `update` and led to `nodes`, after the `finished` tasks. No task
    /// may be due.
    pub(crate) fn update_to(
        &mut self,
        nodes: &[usize],
        update: S::Update,
        mut finished: Vec<TaskOutput<S>>,
    ) -> Result<(), Error> {
        // The run may reach `END(value)` again.
        self.position.frontier_mut().exit = None;
        if !finished.is_empty() {
            self.apply_several(&mut finished, None, &mut UndoLog::new(false))?;
        }
        self.jump(nodes, update)
    }

    /// Applies `update`, runs no router, and adds `nodes` to what is due.
    fn jump(&mut self, nodes: &[usize], mut update: S::Update) -> Result<(), Error> {
        ops::prepare::<S>(&mut update);
        self.recorder.add_write(START, &update, None)?;
        // If `START` counted as the last node, the next update would act as that and undo the jump.
        self.recorder.set_last_node(None);
        let undo = &mut UndoLog::new(false);
        self.position.state_mut().apply(&mut update, undo)?;
        let topology = self.position.topology();
        self.position.frontier_mut().jump_to(topology, nodes);
        self.settle(Source::Update)
    }

    /// Applies `update`, and leaves what is due as it is.
    pub(crate) fn amend(&mut self, mut update: S::Update) -> Result<(), Error> {
        ops::prepare::<S>(&mut update);
        self.recorder.add_write(START, &update, None)?;
        self.recorder.repeat_last_node();
        let undo = &mut UndoLog::new(false);
        self.position.state_mut().apply(&mut update, undo)?;
        self.checkpoint(Source::Update, false)
    }

    /// Records the current checkpoint again, as the start of a new branch.
    pub(crate) fn fork(&mut self, awaits_input: bool) -> Result<(), Error> {
        self.recorder.repeat_last_node();
        self.checkpoint(Source::Fork, awaits_input)
    }

    /// Applies what unfinished tasks had stored of their updates, and follows no edge. If a reducer
    /// refuses one of the `parts`, all are dropped, as a refused step's writes are.
    pub(crate) fn keep_parts(&mut self, parts: Batch<S>) -> Result<(), Error> {
        let mut outputs = Vec::new();
        let mut updates = Batch::<S>::new();
        for (name, update) in parts {
            if let Some(node) = self.position.topology().find(&name) {
                outputs.push(TaskOutput::new(node, update.clone()));
                updates.push((name, update));
            }
        }
        if updates.is_empty() || !batch::try_apply(self.position.state_mut(), updates) {
            return Ok(());
        }
        self.recorder.add_batch(&mut outputs)
    }
}

/// One turn of the loop in `program`.
impl<S: GraphState, C: Send + Sync + 'static> GraphRun<S, C> {
    #[inline(always)]
    pub(super) fn reason_to_stop(&mut self) -> Result<Option<Stop>, Error> {
        self.stop_rules
            .check(self.position.scope(), self.position.frontier())
    }

    /// [`Call::save`] in a box, which keeps it out of the loop that each graph compiles.
    pub(super) fn save(&self) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(self.call().save())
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
    fn apply_one(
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

    fn apply_several(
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
    fn settle(&mut self, source: Source) -> Result<(), Error> {
        let topology = self.position.topology();
        self.position.frontier_mut().settle(topology);
        self.checkpoint(source, false)
    }

    #[inline]
    fn checkpoint(&mut self, source: Source, awaits_input: bool) -> Result<(), Error> {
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

    /// Not `async`, so that the future is the outbox's, which is compiled only once.
    pub(crate) fn deliver(&mut self) -> impl Future<Output = ()> {
        self.outbox.deliver()
    }

    /// Like [`Self::deliver`], and returns only once the reader has taken all that the stream has.
    pub(crate) async fn deliver_all(&mut self) {
        self.outbox.deliver().await;
        yield_to_reader().await;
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
