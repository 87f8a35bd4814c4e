//! The ways into a run. They only queue records, so a call that fails in one has stored nothing.

use super::{
    frontier::Frontier,
    inputs::{self, Beginning},
    output::TaskOutput,
    run::GraphRun,
};
use crate::{
    engine::{
        batch::{self, Batch},
        graph::topology::START,
    },
    error::Error,
    state::{GraphState, ops, undo::UndoLog},
    storage::record::{Checkpoint, Source, StoredFrontier},
};

impl<S: GraphState, C: Send + Sync + 'static> GraphRun<S, C> {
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
