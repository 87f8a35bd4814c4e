//! Decides between two steps whether a run goes on: its limit, its breakpoints and its control.

use std::mem;

use super::frontier::Frontier;
use crate::{
    engine::{
        call::scope::{PauseReason, Scope},
        graph::topology::Topology,
    },
    error::{Error, ErrorKind},
    storage::record::Name,
    util::sync::lock,
};

/// How a run ended, if not by an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    Done,
    Paused(PauseReason),
}

pub(super) struct StopRules {
    /// The nodes of this graph that have a breakpoint before them.
    before: Vec<usize>,
    /// Those that have one after them.
    after: Vec<usize>,
    /// Whether a node in `after` has just run.
    is_after_due: bool,
    /// Whether an earlier call began the next step or reported a pause before it, or the step is a
    /// replay. The breakpoints before it are then passed.
    is_resumed: bool,
    steps_run: usize,
}

impl StopRules {
    /// Picks the call's breakpoints that lie in the graph of `scope`.
    pub(super) fn new(scope: &Scope, topology: &Topology) -> Self {
        let own_nodes = |paths: &[Vec<Name>]| {
            let mut nodes = Vec::new();
            for path in paths {
                if let Some((node, above)) = path.split_last()
                    && scope.nodes.nodes().eq(above.iter().map(|name| &**name))
                {
                    nodes.extend(topology.find(node));
                }
            }
            nodes
        };
        Self {
            before: own_nodes(&scope.call.settings.interrupt_before),
            after: own_nodes(&scope.call.settings.interrupt_after),
            is_after_due: false,
            is_resumed: false,
            steps_run: 0,
        }
    }

    #[inline]
    pub(super) fn is_resumed(&self) -> bool {
        self.is_resumed
    }

    pub(super) fn set_resumed(&mut self, is_resumed: bool) {
        self.is_resumed = is_resumed;
    }

    /// Makes the pause after `node` due, if it has one.
    pub(super) fn pause_after(&mut self, node: usize) {
        self.is_after_due |= self.after.contains(&node);
    }

    /// Counts a step. `finished` still holds the tasks that it ran.
    #[inline]
    pub(super) fn count_step(&mut self, finished: &Frontier) {
        self.is_after_due = finished.has_any(&self.after);
        self.is_resumed = false;
        self.steps_run += 1;
    }

    /// Returns `None` if the tasks that are `due` may run.
    #[inline(always)]
    pub(super) fn check(&mut self, scope: &Scope, due: &Frontier) -> Result<Option<Stop>, Error> {
        let paused = |reason| Ok(Some(Stop::Paused(reason)));
        let settings = &scope.call.settings;
        let is_done = due.tasks.is_empty();
        if mem::take(&mut self.is_after_due) {
            // A subgraph pauses even after its last node, because its parent has yet to apply its
            // writes.
            if is_done && scope.is_root() {
                return Ok(Some(Stop::Done));
            }
            return Ok(at_breakpoint(scope, PauseReason::After));
        }
        if self.steps_run >= settings.recursion_limit {
            return Err(out_of_steps(self.steps_run));
        }
        if is_done {
            return Ok(Some(Stop::Done));
        }
        scope.call.check()?;
        if !self.is_resumed && due.has_any(&self.before) {
            return Ok(at_breakpoint(scope, PauseReason::Before));
        }
        if settings.is_stopped_without_hand_over() {
            return paused(PauseReason::Stopped);
        }
        if settings.is_handing_over() {
            return paused(PauseReason::HandedOver);
        }
        Ok(None)
    }
}

/// Notes the graph in the call, whose release stores it if the call returns the pause.
#[cold]
fn at_breakpoint(scope: &Scope, reason: PauseReason) -> Option<Stop> {
    lock(&scope.call.breakpoints).push(scope.path.clone());
    Some(Stop::Paused(reason))
}

#[cold]
fn out_of_steps(steps: usize) -> Error {
    let message = format!(
        "the run used up its {steps} steps; check that its loops can reach `END`, or raise the \
         limit with `recursion_limit`"
    );
    Error::new(ErrorKind::RecursionLimit, message)
}
