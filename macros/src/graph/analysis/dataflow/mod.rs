//! Which fields are certain to be set at each point of a run.
//!
//! `graph!` knows the wiring and not what the nodes set. So this writes the answer as equations, in
//! which leaf `n` stands for what node `n` always sets, and the leaf after those for the graph's
//! inputs. The runtime's `codegen::check` solves them in a constant.
//!
//! The equations never claim a field that some run leaves unset. They take every arm to be
//! possible, and may miss a field that is set only by the luck of two branches' lengths.

mod circuit;
mod companions;
mod inevitable;
mod moves;

use std::collections::HashMap;

use self::{
    circuit::{Circuit, Gate, Value},
    companions::companions,
    inevitable::{Horizon, Inevitable},
    moves::{Moves, Trigger},
};
use super::shape::{Shape, Target};

/// `START` is one more node here, after the others.
pub struct Dataflow {
    /// Their values follow the leaves.
    pub gates: Vec<Gate>,
    /// Each node that a run can reach, in the order of the flow, with what is set when its step
    /// begins.
    pub before: Vec<(usize, Value)>,
    /// Every way into a node, with what is set on it. Errors take their paths from these.
    pub hops: Vec<Hop>,
    /// What is set when the run ends, if that was asked for.
    pub at_end: Option<Value>,
    /// Every way towards the end, with what is bound to be set on it.
    pub endings: Vec<Hop>,
}

pub struct Hop {
    pub from: usize,
    /// `None` is `END`.
    pub to: Option<usize>,
    pub kind: HopKind,
    pub value: Value,
}

#[derive(Clone, Copy, PartialEq)]
pub enum HopKind {
    Always,
    Chosen,
    /// Through the join with this index.
    Join(usize),
    /// The branch ends, because the worker `to` is sent no items.
    NoItems,
    /// The branch ends, because the join into `to` never fills.
    Unfilled,
}

impl Dataflow {
    pub fn of(shape: &Shape, has_outputs: bool) -> Self {
        let moves = Moves::of(shape);
        let mut circuit = Circuit::new(moves.size());
        let (mut before, mut hops) = Forward::new(&moves, &mut circuit).finish();
        let mut at_end = None;
        let mut endings = Vec::new();
        if has_outputs {
            let inevitable = Inevitable::new(&moves, Horizon::End, &mut circuit);
            at_end = Some(inevitable.from_node[moves.start()]);
            endings = ways_to_end(&moves, &inevitable);
        }
        let of_hops = hops
            .iter_mut()
            .chain(&mut endings)
            .map(|hop| &mut hop.value);
        let wanted = of_hops
            .chain(before.iter_mut().map(|(_, value)| value))
            .chain(&mut at_end);
        Self {
            gates: circuit.finish(wanted.collect()),
            before,
            hops,
            at_end,
            endings,
        }
    }
}

/// Writes the equations for what is set before each node.
struct Forward<'a> {
    moves: &'a Moves<'a>,
    circuit: &'a mut Circuit,
    /// For each node, what it and the companions of its first run set.
    of_step: Vec<Value>,
    /// For each node, what is set when its step has ended.
    after: Vec<Value>,
    /// It is present if the graph has a deferred node.
    owed: Option<Owed>,
}

/// What will be set by the time that deferred nodes are let go.
struct Owed {
    ahead: Inevitable,
    /// For each node, given that it runs. That includes the branches which split off earlier.
    given: Vec<Value>,
}

impl<'a> Forward<'a> {
    fn new(moves: &'a Moves<'a>, circuit: &'a mut Circuit) -> Self {
        let mut known = HashMap::new();
        let mut of_step = Vec::new();
        for (node, step) in companions(moves).into_iter().enumerate() {
            of_step.push(step.map_or(node, |step| {
                *known
                    .entry(step)
                    .or_insert_with_key(|step| circuit.any(step.iter().collect()))
            }));
        }
        let has_deferred = moves.order.iter().any(|&node| moves.is_deferred(node));
        let owed = has_deferred.then(|| Owed {
            ahead: Inevitable::new(moves, Horizon::Deferred, circuit),
            given: circuit.reserve(moves.size()),
        });
        Self {
            moves,
            after: circuit.reserve(moves.size()),
            circuit,
            of_step,
            owed,
        }
    }

    /// Returns [`Dataflow::before`] and [`Dataflow::hops`].
    fn finish(mut self) -> (Vec<(usize, Value)>, Vec<Hop>) {
        let moves = self.moves;
        let mut befores = Vec::new();
        let mut hops = Vec::new();
        for &node in &moves.order {
            let mut ways_in = Vec::new();
            let mut owed_on_ways_in = Vec::new();
            for &trigger in &moves.triggers[node] {
                let owed = self.owed_on(trigger);
                let value = match owed {
                    Some(owed) if moves.is_deferred(node) => owed,
                    _ => self.set_on(trigger),
                };
                ways_in.push(value);
                owed_on_ways_in.extend(owed);
                hops.extend(hops_of(moves, trigger, node, value));
            }
            let before = if node == moves.start() {
                moves.start()
            } else {
                self.circuit.all(ways_in)
            };
            befores.push((node, before));
            let after = self.after[node];
            self.circuit.define(after, vec![before, self.of_step[node]]);
            if let Some(owed) = &self.owed {
                let mut operands = vec![after, owed.ahead.from_node[node]];
                if node != moves.start() {
                    operands.push(self.circuit.all(owed_on_ways_in));
                }
                self.circuit.define(owed.given[node], operands);
            }
        }
        (befores, hops)
    }

    /// What is set in the step after `trigger` fires.
    fn set_on(&mut self, trigger: Trigger) -> Value {
        match trigger {
            Trigger::Edge { from, .. } => self.after[from],
            Trigger::Join(join) => {
                let sources = self.moves.shape.joins[join].sources.iter();
                self.circuit
                    .any(sources.map(|&source| self.after[source]).collect())
            }
        }
    }

    /// What is [`Owed`] once `trigger` fires.
    fn owed_on(&mut self, trigger: Trigger) -> Option<Value> {
        let Owed { ahead, given } = self.owed.as_ref()?;
        let operands = match trigger {
            Trigger::Edge { from, arm: None } => vec![given[from]],
            Trigger::Edge {
                from,
                arm: Some(arm),
            } => vec![given[from], ahead.from_arm[from][arm]],
            Trigger::Join(join) => {
                let sources = self.moves.shape.joins[join].sources.iter();
                sources.map(|&source| given[source]).collect()
            }
        };
        Some(self.circuit.any(operands))
    }
}

/// The hops by which `trigger` leads to `node`: one, or one for each source of a join.
fn hops_of(moves: &Moves, trigger: Trigger, node: usize, value: Value) -> Vec<Hop> {
    let hop = |from, kind| Hop {
        from,
        to: Some(node),
        kind,
        value,
    };
    match trigger {
        Trigger::Edge { from, arm: None } => vec![hop(from, HopKind::Always)],
        Trigger::Edge { from, .. } => vec![hop(from, HopKind::Chosen)],
        Trigger::Join(join) => {
            let sources = moves.shape.joins[join].sources.iter();
            sources
                .map(|&from| hop(from, HopKind::Join(join)))
                .collect()
        }
    }
}

/// [`Dataflow::endings`].
fn ways_to_end(moves: &Moves, inevitable: &Inevitable) -> Vec<Hop> {
    let mut hops = Vec::new();
    for &from in &moves.order {
        let mut add = |to, kind, value| {
            hops.push(Hop {
                from,
                to,
                kind,
                value,
            })
        };
        let own = inevitable.from_node[from];
        let mut lists = vec![(&moves.always[from][..], HopKind::Always, own)];
        for (arm, &value) in moves.arms[from].iter().zip(&inevitable.from_arm[from]) {
            lists.push((arm.targets, HopKind::Chosen, value));
        }
        for (targets, kind, value) in lists {
            let is_only_way = moves.arms[from].is_empty() && moves.joins[from].is_empty();
            if targets.is_empty() && (kind == HopKind::Chosen || is_only_way) {
                add(None, kind, value);
            }
            for target in targets {
                match *target {
                    Target::Each(worker) => add(Some(worker), HopKind::NoItems, value),
                    _ => add(target.node(), kind, value),
                }
            }
        }
        for &join in &moves.joins[from] {
            let target = moves.shape.joins[join].target;
            add(
                Some(target),
                HopKind::Join(join),
                inevitable.from_node[target],
            );
            add(Some(target), HopKind::Unfilled, own);
        }
    }
    hops
}
