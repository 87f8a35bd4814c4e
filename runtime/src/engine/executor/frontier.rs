//! What is due, and what waits: the part of a checkpoint that is not the state.
//!
//! A step's finished tasks are each [followed](Frontier::follow), which collects what they lead to.
//! [Settling](Frontier::settle) then turns that into the next step's tasks.

use std::mem;

use crate::{
    engine::graph::{
        targets::{Payload, Targets, Task},
        topology::{Topology, unknown_node},
    },
    error::{Error, ErrorKind},
    limits::MAX_TASKS_PER_STEP,
    storage::record::{Name, StoredFrontier, StoredJoin, StoredTask},
};

#[derive(Default)]
pub(super) struct Frontier {
    /// Once settled, these are the ordinary nodes by name, and then the sent tasks in the order of
    /// sending.
    pub(super) tasks: Vec<Task>,
    /// `(join, source)`, for each source that a join has seen since it last fired.
    arrivals: Vec<(usize, usize)>,
    /// Deferred nodes that were triggered, and the successors of removed nodes.
    waiting: Vec<usize>,
    /// The value that was given to `END`.
    pub(super) exit: Option<Payload>,
}

impl Frontier {
    /// Whether one of `nodes` has a task.
    #[inline]
    pub(super) fn has_any(&self, nodes: &[usize]) -> bool {
        nodes
            .iter()
            .any(|&node| self.tasks.iter().any(|task| task.node == node))
    }

    /// Adds what follows a finished task of `node`, and empties `targets`.
    #[inline(always)]
    pub(super) fn follow(
        &mut self,
        topology: &Topology,
        node: usize,
        targets: &mut Targets,
    ) -> Result<(), Error> {
        let exits = topology.exits(node);
        if let Some(removed) = topology.removed(node)
            && targets.tasks.is_empty()
            && targets.exits.is_empty()
        {
            self.waiting.extend(removed.successor);
        }
        for &next in exits.edges {
            // Many workers lead to one node, which need not be listed for each only to be merged.
            if self.tasks.last().is_none_or(|last| last.node != next) {
                Task::add(&mut self.tasks, next);
            }
        }
        for &join in exits.joins {
            self.arrivals.push((join, node));
        }
        if self.tasks.is_empty() {
            mem::swap(&mut self.tasks, &mut targets.tasks);
        } else {
            self.tasks.append(&mut targets.tasks);
        }
        if targets.exits.is_empty() && self.tasks.len() <= MAX_TASKS_PER_STEP {
            return Ok(());
        }
        self.check_limits(targets)
    }

    /// Adds `nodes` although no edge led to them. A join into one of them starts over, since it
    /// would otherwise run its target again for the sources that have already arrived.
    pub(super) fn jump_to(&mut self, topology: &Topology, nodes: &[usize]) {
        self.arrivals
            .retain(|&(join, _)| !nodes.contains(&topology.joins[join].target));
        self.tasks.extend(nodes.iter().copied().map(Task::of));
    }

    /// Takes the exit value from `targets`, and refuses a second one or too many tasks.
    fn check_limits(&mut self, targets: &mut Targets) -> Result<(), Error> {
        while let Some(exit) = targets.exits.pop() {
            if self.exit.replace(exit).is_some() {
                let message = "a second `END(value)` was reached, and a graph has one exit value; \
                               let only one branch give it";
                return Err(Error::new(ErrorKind::Conflict, message));
            }
        }
        // Repeats of a node merge later, so only a list that is too long without them is refused.
        if self.tasks.len() > MAX_TASKS_PER_STEP {
            self.merge_repeats();
        }
        if self.tasks.len() > MAX_TASKS_PER_STEP {
            let message = format!(
                "one step would have over {MAX_TASKS_PER_STEP} tasks; send the items in batches"
            );
            return Err(Error::new(ErrorKind::FanOutLimit, message));
        }
        Ok(())
    }

    /// Fires full joins, holds deferred nodes back or lets them go, and puts the tasks in order.
    #[inline]
    pub(super) fn settle(&mut self, topology: &Topology) {
        let is_one_task = matches!(&self.tasks[..], [task] if !topology.nodes[task.node].deferred);
        if !(is_one_task && self.arrivals.is_empty() && self.waiting.is_empty()) {
            self.settle_several(topology);
        }
    }

    fn settle_several(&mut self, topology: &Topology) {
        let is_deferred = |node: usize| topology.nodes[node].deferred;
        self.arrivals.sort_unstable();
        self.arrivals.dedup();
        self.fire_joins(topology, false);
        if self.tasks.iter().any(|task| is_deferred(task.node)) {
            for task in self.tasks.extract_if(.., |task| is_deferred(task.node)) {
                self.waiting.push(task.node);
            }
            self.waiting.sort_unstable();
            self.waiting.dedup();
        }
        if self.waiting.iter().any(|&node| !is_deferred(node)) {
            self.settle_successors(topology);
        }
        // Deferred nodes run only when nothing else is left.
        if self.tasks.is_empty() {
            self.tasks.extend(self.waiting.drain(..).map(Task::of));
            self.fire_joins(topology, true);
        }
        self.merge_repeats();
    }

    /// A removed node's successor runs once: when an edge triggers it, or else before the deferred
    /// nodes.
    #[cold]
    fn settle_successors(&mut self, topology: &Topology) {
        if self.tasks.is_empty() {
            let mut due = self.waiting.clone();
            due.retain(|&node| !topology.nodes[node].deferred);
            self.arrivals
                .retain(|&(join, _)| !due.contains(&topology.joins[join].target));
            self.tasks.extend(due.into_iter().map(Task::of));
        }
        self.waiting
            .retain(|&node| !self.tasks.iter().any(|task| task.node == node));
    }

    /// Fires the full joins whose targets are deferred, or those whose targets are not. A full join
    /// into a deferred node stays full until that node is let go, and so absorbs further arrivals.
    fn fire_joins(&mut self, topology: &Topology, into_deferred: bool) {
        let mut fired = Vec::new();
        for arrived in self.arrivals.chunk_by(|a, b| a.0 == b.0) {
            let (index, _) = arrived[0];
            let join = &topology.joins[index];
            let is_full = arrived.len() == join.sources.len();
            if is_full && topology.nodes[join.target].deferred == into_deferred {
                fired.push(index);
                self.tasks.push(Task::of(join.target));
            }
        }
        self.arrivals
            .retain(|(join, _)| fired.binary_search(join).is_err());
    }

    /// Leaves one task for each ordinary node. The sort is stable, so sent tasks keep their order.
    fn merge_repeats(&mut self) {
        self.tasks.sort_by_key(|task| {
            if task.payload.is_some() {
                usize::MAX
            } else {
                task.node
            }
        });
        self.tasks
            .dedup_by(|a, b| a.node == b.node && a.payload.is_none());
    }

    /// The joins that some of their sources have reached.
    pub(super) fn open_joins(&self, topology: &Topology) -> Vec<StoredJoin> {
        let mut open = Vec::new();
        for arrived in self.arrivals.chunk_by(|a, b| a.0 == b.0) {
            let (index, _) = arrived[0];
            let join = &topology.joins[index];
            let sources = join.sources.iter().copied();
            let (here, missing): (Vec<_>, Vec<_>) =
                sources.partition(|&node| arrived.binary_search(&(index, node)).is_ok());
            open.push(topology.stored_join(join.target, &here, &missing));
        }
        open
    }

    /// Overwrites `next`, and reuses its memory.
    pub(super) fn store(
        &self,
        topology: &Topology,
        next: &mut StoredFrontier,
    ) -> Result<(), Error> {
        next.tasks.clear();
        for task in &self.tasks {
            next.tasks.push(store_task(task, topology)?);
        }
        // Most steps have no join and no waiting node, in either.
        let is_plain = self.arrivals.is_empty() && self.waiting.is_empty();
        if !(is_plain && next.joins.is_empty() && next.waiting.is_empty()) {
            next.joins = self.open_joins(topology);
            next.waiting = topology.names_of(&self.waiting);
        }
        next.exit = self.exit.as_ref().map(Payload::encode).transpose()?;
        Ok(())
    }

    pub(super) fn restore(next: &StoredFrontier, topology: &Topology) -> Result<Self, Error> {
        let mut arrivals = Vec::new();
        for stored in &next.joins {
            let target = topology.stored_node(&stored.target)?;
            let arrived = topology.stored_nodes(&stored.arrived)?;
            let missing = topology.stored_nodes(&stored.missing)?;
            let join = topology.find_join(target, &arrived, &missing);
            let join = join.ok_or_else(|| unknown_node(&stored.target))?;
            arrivals.extend(arrived.into_iter().map(|source| (join, source)));
        }
        arrivals.sort_unstable();
        let waiting = next
            .waiting
            .iter()
            .map(|name| due_node(name, false, topology));
        Ok(Self {
            arrivals,
            waiting: waiting.collect::<Result<_, _>>()?,
            tasks: restore_tasks(&next.tasks, topology)?,
            exit: next.exit.clone().map(Payload::stored),
        })
    }
}

#[inline]
pub(super) fn store_task(task: &Task, topology: &Topology) -> Result<StoredTask, Error> {
    Ok(StoredTask {
        node: topology.name_of(task.node).into(),
        payload: task.payload.as_ref().map(Payload::encode).transpose()?,
        version: task.payload.as_ref().map_or(0, |payload| payload.version),
    })
}

pub(super) fn restore_tasks(tasks: &[StoredTask], topology: &Topology) -> Result<Vec<Task>, Error> {
    let restore = |task: &StoredTask| {
        let node = due_node(&task.node, task.payload.is_some(), topology)?;
        let payload = task
            .payload
            .clone()
            .map(|blob| Payload::stored(blob).of_version(task.version));
        Ok(Task { node, payload })
    };
    tasks.iter().map(restore).collect()
}

/// The node that a stored task names. It must still be a worker exactly if the task has a payload.
fn due_node(name: &Name, has_payload: bool, topology: &Topology) -> Result<usize, Error> {
    let node = topology.stored_node(name)?;
    if topology.nodes[node].worker != has_payload && topology.removed(node).is_none() {
        return Err(unknown_node(name));
    }
    Ok(node)
}
