//! Which nodes are certain to run in the same step as another.
//!
//! What these *companions* set is there in the next step, although no edge leads on from them. So
//! `START -> [a, b]; a -> c; b -> c;` gives `c` the fields of both, as a join would.
//!
//! A field stays set, so the companions of a node's first run count for all its runs. That matters
//! in a loop, whose later rounds run alone.

use std::collections::HashMap;

use super::{
    super::{bit_set::BitSet, shape::Target},
    moves::{Moves, Trigger, started},
};

/// For each node, a set of nodes. It is `None` for a node that no run reaches.
type Sets = Vec<Option<BitSet>>;

/// For each node, itself and the companions of its first run.
pub fn companions(moves: &Moves) -> Sets {
    let mut solver = Solver {
        moves,
        next_steps: HashMap::new(),
    };
    let of_every_run = solver.solve(&moves.triggers, None);
    let first_triggers: Vec<_> = (0..moves.size())
        .map(|it| first_triggers(moves, it))
        .collect();
    solver.solve(&first_triggers, Some(&of_every_run))
}

/// The triggers that can start the first run of `node`: those that can fire without it.
fn first_triggers(moves: &Moves, node: usize) -> Vec<Trigger> {
    let mut triggers = moves.triggers[node].clone();
    if triggers.len() > 1 {
        let others = moves.links.search([moves.start()], |it| it != node);
        let is_reached = moves.links.flags(others);
        let runs_without = |&source: &usize| source != node && is_reached[source];
        triggers.retain(|trigger| match trigger {
            Trigger::Edge { from, .. } => runs_without(from),
            Trigger::Join(join) => moves.shape.joins[*join].sources.iter().all(runs_without),
        });
    }
    triggers
}

struct Solver<'a> {
    moves: &'a Moves<'a>,
    /// The results of [`next_step`]. The nodes of a wide step all ask for the same one.
    next_steps: HashMap<BitSet, BitSet>,
}

impl Solver<'_> {
    /// Finds the companions of every run, or, given those, the ones of first runs.
    fn solve(&mut self, triggers: &[Vec<Trigger>], of_every_run: Option<&Sets>) -> Sets {
        let moves = self.moves;
        let mut known = vec![None; moves.size()];
        known[moves.start()] = Some(BitSet::of(moves.size(), [moves.start()]));
        // A set only shrinks once it is known, so this ends.
        let mut has_changed = true;
        while has_changed {
            has_changed = false;
            for &node in &moves.order[1..] {
                let found = self.of(
                    node,
                    &triggers[node],
                    &known,
                    of_every_run.unwrap_or(&known),
                );
                has_changed |= found != known[node];
                known[node] = found;
            }
        }
        known
    }

    /// What starts beside `node`, whichever of `triggers` starts it. An edge that always fires does
    /// so in the first run of its source, and any other may fire in any run.
    fn of(
        &mut self,
        node: usize,
        triggers: &[Trigger],
        of_first_run: &Sets,
        of_every_run: &Sets,
    ) -> Option<BitSet> {
        let moves = self.moves;
        if moves.is_deferred(node) {
            return Some(BitSet::of(moves.size(), [node]));
        }
        let mut alternatives = Vec::new();
        for &trigger in triggers {
            match trigger {
                Trigger::Edge { from, arm } => {
                    let always_fires = started(&moves.always[from]).any(|it| it == node);
                    let steps = if always_fires {
                        of_first_run
                    } else {
                        of_every_run
                    };
                    let arm = arm.map_or(&[][..], |arm| moves.arms[from][arm].targets);
                    alternatives.extend(steps[from].iter().map(|step| self.after(step, arm)));
                }
                // Any source may be the last to arrive.
                Trigger::Join(join) => {
                    for &source in &moves.shape.joins[join].sources {
                        alternatives.extend(
                            of_first_run[source]
                                .iter()
                                .map(|step| self.after(step, &[])),
                        );
                    }
                }
            }
        }
        let mut beside = alternatives
            .into_iter()
            .reduce(|one, other| one.and(&other))?;
        beside.insert(node);
        Some(beside)
    }

    /// What is certain to run right after `step`, if one of its nodes takes `arm`.
    fn after(&mut self, step: &BitSet, arm: &[Target]) -> BitSet {
        let moves = self.moves;
        let known = self.next_steps.entry(step.clone());
        let mut next = known.or_insert_with(|| next_step(moves, step)).clone();
        for node in started(arm).filter(|&node| !moves.is_deferred(node)) {
            next.insert(node);
        }
        next
    }
}

/// The nodes that are certain to run right after a step with the nodes `step`.
fn next_step(moves: &Moves, step: &BitSet) -> BitSet {
    let mut next = Vec::new();
    for node in step.iter() {
        next.extend(started(&moves.always[node]));
        for &join in &moves.joins[node] {
            let join = &moves.shape.joins[join];
            // Only the first source looks, so that a wide join is looked at once.
            if join.sources[0] == node && join.sources.iter().all(|&it| step.contains(it)) {
                next.push(join.target);
            }
        }
    }
    next.retain(|&node| !moves.is_deferred(node));
    BitSet::of(moves.size(), next)
}
