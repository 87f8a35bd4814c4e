//! Which nodes are certain to run in the same step as another.
//!
//! What these *companions* set is there in the next step, although no edge leads on from them. So
//! `START -> [a, b]; a -> c; b -> c;` gives `c` the fields of both, as a join would.

use std::collections::HashMap;

use super::{
    super::bit_set::BitSet,
    moves::{Moves, Trigger, started},
};

/// For each node, its companions and itself. It is `None` for a node that no run reaches.
pub fn companions(moves: &Moves) -> Vec<Option<BitSet>> {
    let mut solver = Solver {
        moves,
        companions: vec![None; moves.size()],
        next_steps: HashMap::new(),
    };
    solver.companions[moves.start()] = Some(BitSet::of(moves.size(), [moves.start()]));
    // A set only shrinks once it is known, so this ends.
    let mut has_changed = true;
    while has_changed {
        has_changed = false;
        for &node in &moves.order[1..] {
            let found = solver.of(node);
            has_changed |= found != solver.companions[node];
            solver.companions[node] = found;
        }
    }
    solver.companions
}

struct Solver<'a> {
    moves: &'a Moves<'a>,
    companions: Vec<Option<BitSet>>,
    /// The results of [`next_step`]. The nodes of a wide step all ask for the same one.
    next_steps: HashMap<BitSet, BitSet>,
}

impl Solver<'_> {
    /// What starts beside `node`, whichever of its triggers starts it.
    fn of(&mut self, node: usize) -> Option<BitSet> {
        let moves = self.moves;
        if moves.is_deferred(node) {
            return Some(BitSet::of(moves.size(), [node]));
        }
        let mut alternatives = Vec::new();
        for &trigger in &moves.triggers[node] {
            match trigger {
                Trigger::Edge { from, arm } => alternatives.extend(self.after(from, arm)),
                // Any source may be the last to arrive.
                Trigger::Join(join) => {
                    for &source in &moves.shape.joins[join].sources {
                        alternatives.extend(self.after(source, None));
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

    /// What is certain to run in the step after one in which `from` took `arm`.
    fn after(&mut self, from: usize, arm: Option<usize>) -> Option<BitSet> {
        let moves = self.moves;
        let step = self.companions[from].as_ref()?;
        let known = self.next_steps.entry(step.clone());
        let mut next = known.or_insert_with(|| next_step(moves, step)).clone();
        let targets = arm.map_or(&[][..], |arm| moves.arms[from][arm].targets);
        for node in started(targets).filter(|&node| !moves.is_deferred(node)) {
            next.insert(node);
        }
        Some(next)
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
