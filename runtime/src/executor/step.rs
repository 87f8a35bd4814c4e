//! How finished tasks become the next checkpoint: apply, route, settle, record.

use std::mem;

use super::{
    frontier::Frontier,
    happening::Happening,
    machine::Machine,
    recorder::{now_ms, stored_fields},
    task::Finished,
};
use crate::{
    batch::{self, Batch, encode_update},
    checkpoint::record::{Fact, Name, Source, Write},
    codec::Blob,
    ctx::{call::Durability, scope::PauseReason},
    error::{Error, ErrorKind, NodeError},
    event::StreamMode,
    graph::{Job, targets::Targets, topology::START},
    guard::catch,
    state::{GraphState, ops, schema::Storage, undo::UndoLog},
};

impl<S: GraphState, C: Send + Sync + 'static> Machine<S, C> {
    /// Whether the step is one task with nothing around it, as most are.
    #[inline]
    pub(super) fn has_lone_task(&self) -> bool {
        matches!(&self.frontier.tasks[..], [task] if !self.topology.nodes[task.node].has_policy)
            && self.call().sink.is_none()
            && !self.call().settings.is_traced
    }

    #[inline]
    pub(super) fn lone_job(&mut self) -> Job<'_, S, C> {
        let task = &self.frontier.tasks[0];
        self.ctx.task.node = self.topology.nodes[task.node].name;
        let (state, payload) = (&self.state.value, task.payload.as_ref());
        Job { node: task.node, state, payload, error: None, ctx: &self.ctx, targets: &mut self.targets }
    }

    #[inline]
    pub(super) fn finish_lone_task(
        &mut self,
        mut result: Result<S::Update, NodeError>,
    ) -> Result<Option<PauseReason>, Error> {
        if let Some(reason) = self.ctx.task.end_attempt() {
            return Ok(Some(reason));
        }
        match result {
            Ok(ref mut update) => {
                ops::prepare::<S>(update);
                let node = self.frontier.tasks[0].node;
                self.finish_step(|machine, undo| machine.stage_one(node, update, None, undo)).map(|()| None)
            }
            Err(error) => Err(self.fail_task(0, error.into_error())),
        }
    }

    /// Notes why the task at `index` failed, and names it in the error.
    #[cold]
    pub(super) fn fail_task(&self, index: usize, error: Error) -> Error {
        let error = error.in_node(self.topology.name_of(self.frontier.tasks[index].node));
        // The note only informs, so the task's own error matters more than a failure to store it.
        if error.kind() != ErrorKind::GraphChanged {
            _ = self.scope().note(Fact::Failed { task: index, message: error.to_string() });
        }
        error
    }

    /// Ends a step whose tasks have all finished. If it is refused, nothing of it is stored.
    #[inline]
    pub(super) fn finish_step(
        &mut self,
        stage: impl FnOnce(&mut Self, &mut UndoLog<S>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        // Only `Exit` still needs the state after a refusal; the other modes have stored it already.
        let mut undo = UndoLog::new(self.holds_checkpoints());
        self.broke_after = self.frontier.has_any(&self.breaks_after);
        self.frontier.tasks.clear();
        if let Err(error) = stage(self, &mut undo).and_then(|()| self.seal(Source::Loop)) {
            self.state.revert(&mut undo);
            if self.scope().is_recorded {
                _ = self.scope().note(Fact::Refused);
            }
            return Err(error);
        }
        self.is_resumed = false;
        self.steps_run += 1;
        self.ctx.task.remaining = self.ctx.task.remaining.saturating_sub(1);
        self.report_values();
        Ok(())
    }

    /// Applies new input and routes from `START`. The state must not be used if this fails.
    pub(crate) fn enter(&mut self, mut input: S::Update, source: Source) -> Result<(), Error> {
        ops::prepare::<S>(&mut input);
        self.frontier = Frontier::default();
        self.stage_one(START, &mut input, None, &mut UndoLog::new(false))?;
        self.seal(source)
    }

    /// Records that input has arrived. Of a begun step only the writes of `kept` go on.
    pub(crate) fn announce_input(&mut self, kept: Vec<Finished<S>>) -> Result<(), Error> {
        if !kept.is_empty() {
            let batch =
                self.stage_writes(kept)?.into_iter().map(|task| (self.topology.name_of(task.node).into(), task.update));
            batch::apply(&mut self.state, batch.collect::<Batch<S>>(), &mut UndoLog::new(false), None)?;
        }
        self.frontier = Frontier::default();
        self.record(Source::Input, true)
    }

    /// Acts as a step in which `node` wrote `update`, after the finished tasks `kept`.
    pub(crate) fn update_as(
        &mut self,
        node: usize,
        mut update: S::Update,
        kept: Vec<Finished<S>>,
    ) -> Result<(), Error> {
        let undo = &mut UndoLog::new(false);
        ops::prepare::<S>(&mut update);
        self.frontier.tasks.clear();
        // The update may reach `END(value)` again.
        self.frontier.exit = None;
        if !kept.is_empty() {
            let amended = Some(node).filter(|&node| node != START && !self.topology.nodes[node].worker);
            self.stage_several(kept, amended, undo)?;
        }
        self.stage_one(node, &mut update, None, undo)?;
        self.seal(Source::Update)
    }

    /// Records the current checkpoint again, as the start of a new branch.
    pub(crate) fn fork(&mut self, awaits_input: bool) -> Result<(), Error> {
        self.staged.checkpoint.ran = self.recorder.as_ref().and_then(|recorder| recorder.latest.ran.clone());
        self.record(Source::Fork, awaits_input)
    }

    /// Stages a task that is alone in its step, with its returned targets in `self.targets`.
    #[inline]
    fn stage_one(
        &mut self,
        node: usize,
        update: &mut S::Update,
        encoded: Option<Blob>,
        undo: &mut UndoLog<S>,
    ) -> Result<(), Error> {
        if self.scope().is_recorded || self.collected.is_some() {
            self.note_lone_write(node, update, encoded).map_err(|error| self.blame(node, error))?;
        }
        self.state
            .apply(update, undo)
            .and_then(|()| self.route(node, None))
            .and_then(|()| self.frontier.follow(self.topology, node, &mut self.targets))
            .map_err(|error| self.blame(node, error))
    }

    /// For the checkpoint, and for the parent of a subgraph.
    fn note_lone_write(&mut self, node: usize, update: &S::Update, encoded: Option<Blob>) -> Result<(), Error> {
        if self.scope().is_recorded {
            let write = self.store_write(node, update, encoded)?;
            self.staged.checkpoint.ran = Some(write.node.clone());
            self.staged.spare_batch.push(write);
            self.staged.checkpoint.writes.push(mem::take(&mut self.staged.spare_batch));
        }
        if let Some(collected) = self.collected.as_mut().filter(|_| node != START) {
            ops::append::<S>(collected, update.clone());
        }
        Ok(())
    }

    #[cold]
    fn blame(&self, node: usize, error: Error) -> Error {
        if node == START { error } else { error.in_node(self.topology.name_of(node)) }
    }

    /// Stages the tasks of one step, given in the order of the frontier.
    pub(super) fn stage(&mut self, mut tasks: Vec<Finished<S>>, undo: &mut UndoLog<S>) -> Result<(), Error> {
        if tasks.len() == 1
            && let Some(mut task) = tasks.pop()
        {
            self.targets = task.targets;
            return self.stage_one(task.node, &mut task.update, task.encoded, undo);
        }
        self.stage_several(tasks, None, undo)
    }

    /// A task of the node `amended` leaves its routing to the update that follows in its name.
    fn stage_several(
        &mut self,
        tasks: Vec<Finished<S>>,
        amended: Option<usize>,
        undo: &mut UndoLog<S>,
    ) -> Result<(), Error> {
        let mut tasks = self.stage_writes(tasks)?;
        let only_node =
            tasks.first().map(|first| first.node).filter(|&node| tasks.iter().all(|task| task.node == node));
        let mut batch = Vec::<(Name, &mut S::Update)>::with_capacity(tasks.len());
        for task in &mut tasks {
            let name = self.topology.name_of(task.node);
            if amended == Some(task.node) {
                self.targets = mem::take(&mut task.targets);
            } else {
                self.route_apart(task)
                    .and_then(|()| self.frontier.follow(self.topology, task.node, &mut task.targets))
                    .map_err(|error| error.in_node(name))?;
            }
            batch.push((name.into(), &mut task.update));
        }
        self.staged.checkpoint.ran = only_node.map(|node| self.topology.name_of(node).into());
        batch::apply(&mut self.state, batch, undo, self.collected.as_mut())
    }

    pub(super) fn stage_writes(&mut self, mut tasks: Vec<Finished<S>>) -> Result<Vec<Finished<S>>, Error> {
        if self.scope().is_recorded {
            let writes = tasks.iter_mut().map(|task| {
                let write = self.store_write(task.node, &task.update, task.encoded.take());
                write.map_err(|error| error.in_node(self.topology.name_of(task.node)))
            });
            let writes = writes.collect::<Result<_, _>>()?;
            self.staged.checkpoint.writes.push(writes);
        }
        Ok(tasks)
    }

    fn store_write(&mut self, node: usize, update: &S::Update, encoded: Option<Blob>) -> Result<Write, Error> {
        if let Some(recorder) = self.recorder.as_mut().filter(|_| S::SCHEMA.has_whole) {
            ops::written::<S>(update, &mut |field, _| {
                if S::SCHEMA.fields[field].storage == Storage::Whole && !recorder.rewritten.contains(&field) {
                    recorder.rewritten.push(field);
                }
            });
        }
        let update = encoded.map_or_else(|| encode_update::<S>(update), Ok)?;
        Ok(Write { node: self.topology.name_of(node).into(), update })
    }

    /// A router sees its own task's update and no sibling's: apply, route, undo.
    fn route_apart(&mut self, task: &mut Finished<S>) -> Result<(), Error> {
        if !self.topology.exits(task.node).has_router {
            return Ok(());
        }
        let mut undo = UndoLog::recording();
        let routed = self
            .state
            .apply(&mut task.update.clone(), &mut undo)
            .and_then(|()| self.route(task.node, Some(&mut task.targets)));
        self.state.revert(&mut undo);
        routed
    }

    /// Adds to `targets`, or else to the lone task's.
    #[inline]
    fn route(&mut self, node: usize, targets: Option<&mut Targets>) -> Result<(), Error> {
        if !self.topology.exits(node).has_router {
            return Ok(());
        }
        self.ctx.task.node = self.topology.name_of(node);
        let what = if node == START { "the entry router" } else { "its router" };
        let targets = targets.unwrap_or(&mut self.targets);
        catch(what, || self.program.route(node, &self.state.value, &self.ctx, targets))
    }

    #[inline]
    fn seal(&mut self, source: Source) -> Result<(), Error> {
        self.frontier.settle(self.topology);
        self.record(source, false)
    }

    /// Makes the staged checkpoint the current one.
    #[inline]
    fn record(&mut self, source: Source, awaits_input: bool) -> Result<(), Error> {
        if self.scope().is_recorded {
            self.write_checkpoint(source, awaits_input)?;
        }
        self.ctx.task.step += 1;
        self.scope().begin_step(self.ctx.task.step);
        Ok(())
    }

    #[inline]
    fn holds_checkpoints(&self) -> bool {
        self.recorder.is_some() && self.call().settings.durability == Durability::Exit
    }

    fn write_checkpoint(&mut self, source: Source, awaits_input: bool) -> Result<(), Error> {
        let (holds, scope, step) = (self.holds_checkpoints(), &self.ctx.task.scope, self.ctx.task.step);
        let (checkpoint, metadata) = (&mut self.staged.checkpoint, &scope.call.settings.metadata);
        (checkpoint.run, checkpoint.step, checkpoint.source, checkpoint.created_ms) =
            (scope.id, step, source, now_ms());
        (checkpoint.schema, checkpoint.version) = (S::SCHEMA.fingerprint, S::SCHEMA.version);
        self.frontier.store(self.topology, &mut checkpoint.next)?;
        checkpoint.next.input = awaits_input;
        let Some(recorder) = &mut self.recorder else {
            checkpoint.path.clone_from(&scope.path);
            if source == Source::Input {
                checkpoint.fields = stored_fields(S::SCHEMA);
            }
            return scope.add_checkpoint(mem::take(checkpoint));
        };
        checkpoint.metadata = (!metadata.is_empty()).then(|| serde_json::Value::from(metadata.clone()).to_string());
        if holds {
            scope.end_step_with(|| recorder.hold::<S>(mem::take(checkpoint)));
            return Ok(());
        }
        let record = recorder.encode(checkpoint, &*self.state.value)?;
        let id = scope.end_step_with(|| recorder.append(checkpoint, record));
        self.staged.spare_batch = checkpoint.writes.pop().unwrap_or_default();
        self.staged.spare_batch.clear();
        checkpoint.writes.clear();
        checkpoint.ran = None;
        self.report_checkpoint(id, step, source);
        Ok(())
    }

    /// Queues the checkpoint that `Durability::Exit` has kept back.
    pub(crate) fn release_held(&mut self) -> Result<(), Error> {
        if let Some(recorder) = &mut self.recorder
            && let Some(id) = recorder.release_held(&*self.state.value)?
        {
            let (step, source) = (recorder.latest.step, recorder.latest.source);
            self.report_checkpoint(id, step, source);
        }
        Ok(())
    }

    fn report_checkpoint(&mut self, id: u64, step: i64, source: Source) {
        if self.is_watched(StreamMode::CHECKPOINTS) {
            self.report(Happening::Checkpoint { id, step, source });
        }
    }
}
