//! Where a run stands, and how the outputs of a step move it on. Nothing here is stored or awaited.

use std::sync::Arc;

use super::{
    dispatch::Dispatch,
    frontier::Frontier,
    output::TaskOutput,
    task::{TaskRunner, TaskSetting},
};
use crate::{
    engine::{
        batch,
        call::{Call, scope::Scope, task::TaskRef},
        ctx::Ctx,
        graph::{
            Job,
            targets::{Targets, Task},
            topology::{START, Topology},
            wiring::Wiring,
        },
    },
    error::Error,
    state::{GraphState, ops::Tracked, undo::UndoLog},
    util::panic::catch,
};

pub(super) struct Position<S: GraphState, C> {
    graph: Arc<dyn Dispatch<S, C>>,
    topology: &'static Topology,
    state: Tracked<S>,
    /// It is not restored when a step is refused, since that ends the run.
    frontier: Frontier,
    /// The `Ctx` of the next step's first task. A lone task and the routers borrow it, and other
    /// tasks get copies.
    ctx: Ctx<C>,
    /// The targets that the task at hand has chosen. The lists are reused from step to step.
    targets: Targets,
}

impl<S: GraphState, C> Drop for Position<S, C> {
    /// Aborting a task takes a moment, and a node may have kept its `Ctx`. Neither may record
    /// anything once the run is gone.
    fn drop(&mut self) {
        self.ctx.task.scope.close();
    }
}

impl<S: GraphState, C: Send + Sync + 'static> Position<S, C> {
    /// A position at which nothing is due.
    pub(super) fn new(graph: Arc<dyn Dispatch<S, C>>, state: Tracked<S>, ctx: Ctx<C>) -> Self {
        Self {
            topology: graph.topology(),
            graph,
            state,
            frontier: Frontier::default(),
            ctx,
            targets: Targets::default(),
        }
    }

    pub(super) fn topology(&self) -> &'static Topology {
        self.topology
    }

    pub(super) fn wiring(&self) -> &'static Wiring {
        self.graph.wiring()
    }

    pub(super) fn state(&self) -> &Arc<S> {
        &self.state.value
    }

    /// For changes to the state that no edge follows.
    pub(super) fn state_mut(&mut self) -> &mut Tracked<S> {
        &mut self.state
    }

    pub(super) fn frontier(&self) -> &Frontier {
        &self.frontier
    }

    pub(super) fn frontier_mut(&mut self) -> &mut Frontier {
        &mut self.frontier
    }

    /// The tasks that are due.
    pub(super) fn tasks(&self) -> &[Task] {
        &self.frontier.tasks
    }

    #[inline]
    pub(super) fn has_policy(&self, index: usize) -> bool {
        self.topology.nodes[self.tasks()[index].node].has_policy
    }

    /// Whether the step is one subgraph that starts from this state, and whose writes become the
    /// step's update. A policy could put another in their place.
    #[inline]
    pub(super) fn is_at_shared_subgraph(&self) -> bool {
        let [task] = self.tasks() else { return false };
        let spec = &self.topology.nodes[task.node];
        spec.is_value && !spec.has_policy && self.shares_state_with(task.node)
    }

    fn shares_state_with(&self, node: usize) -> bool {
        let types = self.graph.types().types_of(node).subgraph;
        types.is_some_and(|types| !types.takes_input && !types.has_output)
    }

    /// The next step's first task, which also stands for the step as a whole.
    pub(super) fn task(&self) -> &TaskRef {
        &self.ctx.task
    }

    pub(super) fn task_ref(&self, index: usize) -> TaskRef {
        let node = self.topology.name_of(self.tasks()[index].node);
        TaskRef {
            index,
            node,
            ..self.task().clone()
        }
    }

    pub(super) fn scope(&self) -> &Scope {
        &self.task().scope
    }

    pub(super) fn call(&self) -> &Call {
        self.task().call()
    }

    pub(super) fn task_setting(&self) -> TaskSetting<S, C> {
        TaskSetting {
            graph: self.graph.clone(),
            state: self.state().clone(),
            ctx: self.ctx.clone(),
        }
    }

    /// The step's only task and a runner for it, which borrows the `Ctx`. [`Self::end_lone_runner`]
    /// must follow.
    pub(super) fn lone_runner(&mut self) -> (&Task, TaskRunner<'_, S, C>) {
        let task = &self.frontier.tasks[0];
        self.ctx.task.node = self.topology.nodes[task.node].name;
        let runner = TaskRunner {
            graph: &*self.graph,
            state: &self.state.value,
            ctx: &mut self.ctx,
        };
        (task, runner)
    }

    /// Clears the `Ctx` of the task's attempts and branches.
    pub(super) fn end_lone_runner(&mut self) {
        let node = self.ctx.task.node;
        self.ctx.task.become_task(0, node);
    }

    /// The job of a step's only task. The route that it returns is kept for [`Self::apply_one`].
    #[inline]
    pub(super) fn lone_job(&mut self) -> Job<'_, S, C> {
        let task = &self.frontier.tasks[0];
        self.ctx.task.node = self.topology.nodes[task.node].name;
        self.ctx.task.take_emitter();
        Job {
            node: task.node,
            state: &self.state.value,
            payload: task.payload.as_ref(),
            error: None,
            ctx: &self.ctx,
            targets: &mut self.targets,
        }
    }

    /// Keeps the route that `output` returned for [`Self::apply_one`].
    pub(super) fn keep_route(&mut self, output: &mut TaskOutput<S>) {
        // Most nodes return none, and the lists here then keep their memory.
        self.targets.tasks.append(&mut output.targets.tasks);
        self.targets.exits.append(&mut output.targets.exits);
    }

    /// Applies the update of a task that is alone in its step, and makes due what follows its node.
    #[inline(always)]
    pub(super) fn apply_one(
        &mut self,
        node: usize,
        update: &mut S::Update,
        undo: &mut UndoLog<S>,
    ) -> Result<(), Error> {
        self.state.apply(update, undo)?;
        self.route(node, None)?;
        self.frontier.follow(self.topology, node, &mut self.targets)
    }

    /// Makes due what follows each of the `outputs`, and then applies their updates together. Adds
    /// the updates, as they took effect, to `collected`.
    ///
    /// A task of the node `amended` is not followed. Its route is kept for the update that comes
    /// next in that node's name.
    pub(super) fn apply_several(
        &mut self,
        outputs: &mut [TaskOutput<S>],
        amended: Option<usize>,
        undo: &mut UndoLog<S>,
        collected: Option<&mut S::Update>,
    ) -> Result<(), Error> {
        let mut updates = Vec::with_capacity(outputs.len());
        for output in outputs {
            let name = self.topology.name_of(output.node);
            if amended == Some(output.node) {
                self.keep_route(output);
            } else {
                self.follow_apart(output)
                    .map_err(|error| error.in_node(name))?;
            }
            updates.push((name.into(), &mut output.update));
        }
        batch::apply(&mut self.state, updates, undo, collected)
    }

    /// A router sees its own task's update and no sibling's. So the update is applied for the
    /// router alone, and undone again.
    fn follow_apart(&mut self, output: &mut TaskOutput<S>) -> Result<(), Error> {
        if self.topology.exits(output.node).has_router {
            let mut undo = UndoLog::recording();
            let applied = self.state.apply(&mut output.update.clone(), &mut undo);
            let routed = applied.and_then(|()| self.route(output.node, Some(&mut output.targets)));
            self.state.revert(&mut undo);
            routed?;
        }
        self.frontier
            .follow(self.topology, output.node, &mut output.targets)
    }

    /// Runs the routers of `node`. They add to `targets`, or without any to `self.targets`.
    #[inline]
    fn route(&mut self, node: usize, targets: Option<&mut Targets>) -> Result<(), Error> {
        if !self.topology.exits(node).has_router {
            return Ok(());
        }
        self.ctx.task.node = self.topology.name_of(node);
        let what = if node == START {
            "the entry router"
        } else {
            "its router"
        };
        let targets = targets.unwrap_or(&mut self.targets);
        let routed = catch(what, || {
            self.graph
                .route(node, &self.state.value, &self.ctx, targets)
        })?;
        routed.map_err(Error::from)
    }

    /// Moves on to the next step's number. Tasks of the old step can record nothing after this.
    #[inline]
    pub(super) fn next_step(&mut self) {
        self.ctx.task.step += 1;
        self.scope().begin_step(self.ctx.task.step);
    }

    /// Takes one step from what `Ctx::remaining_steps` reports.
    #[inline]
    pub(super) fn use_up_step(&mut self) {
        let remaining = &mut self.ctx.task.remaining_steps;
        *remaining = remaining.saturating_sub(1);
    }
}
