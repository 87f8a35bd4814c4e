//! Runs the tasks of one step: any number of them, some perhaps finished by an earlier call.

use std::{
    mem,
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

use super::{
    attempt::{Halt, Halts},
    event::{ExecutorEvent, TaskPhase},
    lanes::{AwaitedBy, LaneResults, Lanes, NewLane, run_lane},
    outbox::Outbox,
    output::TaskOutput,
    position::Position,
};
use crate::{
    engine::{
        call::{nesting, scope::PauseReason},
        event::StreamMode,
    },
    error::Error,
    state::GraphState,
    storage::record::Fact,
    util::sync::lock,
};

/// The tasks of one step, and how they have ended so far. It changes neither the state nor the
/// frontier.
pub(super) struct StepTasks<'a, S: GraphState, C> {
    position: &'a Position<S, C>,
    outbox: &'a mut Outbox,
    /// By the task's index in the step.
    outputs: Vec<Option<TaskOutput<S>>>,
    /// The indexes of the outputs that have no record yet.
    unrecorded: Vec<usize>,
    halts: Halts,
}

impl<'a, S: GraphState, C: Send + Sync + 'static> StepTasks<'a, S, C> {
    pub(super) fn new(position: &'a Position<S, C>, outbox: &'a mut Outbox) -> Self {
        Self {
            position,
            outbox,
            outputs: position.tasks().iter().map(|_| None).collect(),
            unrecorded: Vec::new(),
            halts: Halts::default(),
        }
    }

    /// Takes the outputs that an earlier call recorded, so that their tasks do not run again.
    pub(super) fn restore_finished(&mut self) -> Result<(), Error> {
        let position = self.position;
        // They are copied out, because decoding runs the user's code and the journal is locked.
        let results: Vec<_> = position.scope().with_journal(|journal| {
            let tasks = journal.tasks.iter();
            tasks
                .filter_map(|(&index, task)| Some((index, task.result.clone()?)))
                .collect()
        })?;
        for (index, result) in results {
            if let Some(task) = position.tasks().get(index) {
                self.outputs[index] = Some(TaskOutput::restore(
                    task.node,
                    &result,
                    position.topology(),
                )?);
            }
        }
        Ok(())
    }

    /// Runs every unfinished task to its end, even if another fails or pauses. Returns all the
    /// outputs in the order of the step, or the reason why it paused.
    pub(super) async fn run(
        mut self,
    ) -> Result<ControlFlow<PauseReason, Vec<TaskOutput<S>>>, Error> {
        let position = self.position;
        let due: Vec<usize> = (0..self.outputs.len())
            .filter(|&index| self.outputs[index].is_none())
            .collect();
        if self.is_streamed() {
            for index in 0..self.outputs.len() {
                self.report_update(index, true);
            }
            for &index in &due {
                self.report_phase(index, TaskPhase::Started);
            }
            self.outbox.deliver().await;
        }

        if let [index] = due[..]
            && self.may_run_inline(index)
        {
            let task = &position.tasks()[index];
            let mut output = TaskOutput::new(task.node, S::update());
            let mut setting = position.task_setting();
            let ended = setting.runner().run(index, task, &mut output).await;
            match ended {
                Ok(()) => self.add_finished(index, output),
                Err(halt) => self.add_halted(index, halt),
            }
        } else {
            self.run_on_lanes(due).await?;
        }

        if !self.halts.is_empty() {
            // No checkpoint follows, so the finished tasks need records of their own.
            self.record_finished();
            if let Some(reason) = self.halts.into_result(position.call())? {
                return Ok(ControlFlow::Break(reason));
            }
        }
        #[allow(
            clippy::filter_map_identity,
            reason = "unlike `flatten`, it collects in place"
        )]
        let outputs = self.outputs.into_iter().filter_map(|task| task).collect();
        Ok(ControlFlow::Continue(outputs))
    }

    #[inline]
    fn is_streamed(&self) -> bool {
        self.position.call().sink.is_some()
    }

    /// An inline task is polled by the stream's reader. It stands still between two reads, which
    /// would count against its timeout, so a streamed task with a policy is spawned.
    fn may_run_inline(&self, index: usize) -> bool {
        if nesting::needs_fresh_stack() {
            return false;
        }
        !self.is_streamed() || !self.position.has_policy(index)
    }

    async fn run_on_lanes(&mut self, due: Vec<usize>) -> Result<(), Error> {
        let position = self.position;
        let call = position.call();
        let mut unfinished = due.len();
        let awaited_by = if position.scope().is_recorded {
            AwaitedBy::Thread
        } else if self.is_streamed() {
            AwaitedBy::Stream
        } else {
            AwaitedBy::Nobody
        };
        let unfetched = Unfetched {
            position,
            results: Arc::default(),
        };
        let results = &unfetched.results;
        let mut lanes = Lanes::new(position.tasks(), &due, awaited_by);
        let new_lane: &NewLane<'_> = &|queue, share| {
            Box::pin(run_lane(
                queue,
                share,
                position.task_setting(),
                results.clone(),
            ))
        };
        loop {
            lanes
                .advance(call.settings.max_concurrency, new_lane)
                .await?;
            let LaneResults { finished, halted } = mem::take(&mut *lock(results));
            unfinished -= finished.len() + halted.len();
            for (index, output) in finished {
                self.add_finished(index, output);
            }
            for (index, halt) in halted {
                self.add_halted(index, halt);
            }
            // The last tasks to finish need no records of their own if the checkpoint follows.
            if unfinished == 0 && lanes.are_closed() {
                return Ok(());
            }
            // The others are committed now, so that a crash or a drop does not repeat them.
            self.record_finished();
            call.save().await?;
            self.outbox.deliver().await;
            call.check()?;
        }
    }

    #[inline]
    fn add_finished(&mut self, index: usize, output: TaskOutput<S>) {
        self.outputs[index] = Some(output);
        if self.is_streamed() {
            self.report_update(index, false);
            self.report_phase(index, TaskPhase::Finished);
        }
        if self.position.scope().is_recorded {
            self.unrecorded.push(index);
        }
    }

    fn add_halted(&mut self, index: usize, halt: Halt) {
        let phase = self.halts.add(&self.position.task_ref(index), halt);
        self.report_phase(index, phase);
    }

    /// An output that cannot be recorded makes its task a failed one.
    fn record_finished(&mut self) {
        for index in mem::take(&mut self.unrecorded) {
            if let Some(output) = &mut self.outputs[index]
                && let Err(error) = record_output(self.position, index, output)
            {
                self.add_halted(index, error.into());
            }
        }
    }

    /// Reports the task's update if it has one. `earlier` says that an earlier call ran the task.
    fn report_update(&mut self, index: usize, is_repeat: bool) {
        if let Some(output) = &self.outputs[index] {
            let origin = || self.position.task_ref(index).origin();
            self.outbox
                .push_update::<S>(origin, output.node, &output.update, is_repeat);
        }
    }

    fn report_phase(&mut self, index: usize, phase: TaskPhase) {
        if self.outbox.wants(StreamMode::TASKS) {
            self.outbox.push::<S>(ExecutorEvent::Task {
                node: self.position.tasks()[index].node,
                origin: self.position.task_ref(index).origin(),
                phase,
            });
        }
    }
}

/// The results that lanes have left since the step last looked, as while a stream's reader rests.
struct Unfetched<'a, S: GraphState, C: Send + Sync + 'static> {
    position: &'a Position<S, C>,
    results: Arc<Mutex<LaneResults<S>>>,
}

impl<S: GraphState, C: Send + Sync + 'static> Drop for Unfetched<'_, S, C> {
    /// A call that is dropped or cancelled stores what is queued, so these tasks do not run again.
    fn drop(&mut self) {
        if !self.position.scope().is_recorded {
            return;
        }
        let finished = mem::take(&mut lock(&self.results).finished);
        for (index, mut output) in finished {
            // The task then runs again, and that reports the error.
            _ = record_output(self.position, index, &mut output);
        }
    }
}

fn record_output<S: GraphState, C: Send + Sync + 'static>(
    position: &Position<S, C>,
    index: usize,
    output: &mut TaskOutput<S>,
) -> Result<(), Error> {
    let result = output.store(position.topology())?;
    position.task().note(Fact::Finished {
        task: index,
        result,
    })
}
