//! The fields that will be set, whatever is chosen, once a node runs.
//!
//! A deferred node and the graph's outputs wait for all branches. So they have what any branch is
//! bound to set, and not only what lies on the path to them.

use super::{
    super::{bit_set::BitSet, shape::Target},
    circuit::{Circuit, Value},
    moves::{Moves, started},
};

/// How far ahead to look.
#[derive(Clone, Copy, PartialEq)]
pub enum Horizon {
    /// Until nothing but deferred nodes is left.
    Deferred,
    /// Until the run ends.
    End,
}

/// What is set by the horizon.
pub struct Inevitable {
    /// For each node, by itself or by what is bound to follow it.
    pub from_node: Vec<Value>,
    /// For each node and each of its arms, by what is bound to follow that arm.
    pub from_arm: Vec<Vec<Value>>,
}

impl Inevitable {
    pub fn new(moves: &Moves, horizon: Horizon, circuit: &mut Circuit) -> Self {
        let solver = Solver::solve(moves, horizon);
        let from_node = circuit.reserve(moves.size());
        let mut from_arm = vec![Vec::new(); moves.size()];
        let values = |nodes: &[usize]| nodes.iter().map(|&node| from_node[node]).collect();
        for &node in moves.order.iter().rev() {
            let outlook = solver.outlook(node);
            let mut operands: Vec<Value> = values(&outlook.always);
            // A node's leaf has the node's index.
            operands.push(node);
            for branching in &outlook.branchings {
                let arms: Vec<Value> = branching
                    .iter()
                    .map(|arm| circuit.any(values(arm)))
                    .collect();
                from_arm[node].extend(&arms);
                operands.push(circuit.all(arms));
            }
            circuit.define(from_node[node], operands);
        }
        Self {
            from_node,
            from_arm,
        }
    }
}

/// What follows one node. The lists have its targets, and those of the joins that are bound to
/// fill.
struct Outlook {
    always: Vec<usize>,
    /// For each branching, the list of each arm.
    branchings: Vec<Vec<Vec<usize>>>,
    /// All the nodes that are bound to run, the node itself included.
    runs: BitSet,
}

/// Finds the nodes that are bound to run, since a join fires only if all of its sources are.
struct Solver<'a> {
    moves: &'a Moves<'a>,
    horizon: Horizon,
    runs: Vec<BitSet>,
}

impl<'a> Solver<'a> {
    /// It starts from every node and takes away, so a loop counts as left sooner or later. A run
    /// that never leaves it does not reach the horizon.
    fn solve(moves: &'a Moves<'a>, horizon: Horizon) -> Self {
        let everything = BitSet::of(moves.size(), 0..moves.size());
        let mut solver = Self {
            moves,
            horizon,
            runs: vec![everything; moves.size()],
        };
        let mut has_changed = true;
        while has_changed {
            has_changed = false;
            for &node in moves.order.iter().rev() {
                let runs = solver.outlook(node).runs.and(&solver.runs[node]);
                has_changed |= runs != solver.runs[node];
                solver.runs[node] = runs;
            }
        }
        solver
    }

    fn outlook(&self, node: usize) -> Outlook {
        let mut runs = BitSet::of(self.moves.size(), [node]);
        let mut always = self.follow(&self.moves.always[node], &mut runs);
        let mut branchings = Vec::new();
        for arms in self.moves.arms[node].chunk_by(|one, other| one.branching == other.branching) {
            let mut lists = Vec::new();
            let mut in_each_arm = Vec::new();
            for arm in arms {
                let mut in_arm = runs.clone();
                lists.push(self.follow(arm.targets, &mut in_arm));
                in_each_arm.push(in_arm);
            }
            let in_all = in_each_arm.into_iter().reduce(|one, other| one.and(&other));
            runs = in_all.unwrap_or(runs);
            branchings.push(lists);
            always.extend(self.follow(&[], &mut runs));
        }
        Outlook {
            always,
            branchings,
            runs,
        }
    }

    /// Adds to `runs` what is bound to follow `targets`, and the joins that it then fills. Returns
    /// the nodes at which those additions begin.
    fn follow(&self, targets: &[Target], runs: &mut BitSet) -> Vec<usize> {
        let mut firsts: Vec<usize> = started(targets).filter(|&it| self.counts(it)).collect();
        for &node in &firsts {
            runs.add_all(&self.runs[node]);
        }
        loop {
            let known = firsts.len();
            for join in &self.moves.shape.joins {
                let is_new = !runs.contains(join.target) && self.counts(join.target);
                if is_new && join.sources.iter().all(|&source| runs.contains(source)) {
                    runs.insert(join.target);
                    runs.add_all(&self.runs[join.target]);
                    firsts.push(join.target);
                }
            }
            if firsts.len() == known {
                return firsts;
            }
        }
    }

    /// Whether a node that is triggered runs before the horizon.
    fn counts(&self, node: usize) -> bool {
        self.horizon == Horizon::End || !self.moves.is_deferred(node)
    }
}
