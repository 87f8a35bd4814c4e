//! A shape, arranged for asking what is certain to follow a node and what can lead to one.

use super::super::{
    digraph::Digraph,
    shape::{Shape, Target},
};

/// `START` is one more node here, after the others.
pub struct Moves<'a> {
    pub shape: &'a Shape,
    /// Every edge, arm and join.
    pub links: Digraph,
    /// The nodes that a run can reach. Loops aside, each comes before its successors.
    pub order: Vec<usize>,
    /// For each node, the targets that it takes whatever the state is.
    pub always: Vec<Vec<Target>>,
    /// For each node, the arms of its branchings that have several.
    pub arms: Vec<Vec<Arm<'a>>>,
    /// For each node, the joins that it is a source of.
    pub joins: Vec<Vec<usize>>,
    /// For each node, what can start it.
    pub triggers: Vec<Vec<Trigger>>,
}

pub struct Arm<'a> {
    /// Arms with the same number are alternatives, and stand together.
    pub branching: usize,
    pub targets: &'a [Target],
}

#[derive(Clone, Copy)]
pub enum Trigger {
    /// A target of `from`, in one of its [`Moves::arms`] or else taken always.
    Edge {
        from: usize,
        arm: Option<usize>,
    },
    Join(usize),
}

impl<'a> Moves<'a> {
    pub fn of(shape: &'a Shape) -> Self {
        let size = shape.start_index() + 1;
        let links = Digraph::direct(shape).with_joins(&shape.joins);
        let mut moves = Self {
            shape,
            order: links.flow_order([shape.start_index()]),
            links,
            always: Vec::new(),
            arms: Vec::new(),
            joins: vec![Vec::new(); size],
            triggers: vec![Vec::new(); size],
        };
        for exits in shape.all_exits() {
            let mut always = exits.edges.clone();
            let mut arms = Vec::new();
            for (branching, choices) in exits.branches.iter().enumerate() {
                match &choices[..] {
                    [only] => always.extend(only),
                    several => {
                        arms.extend(several.iter().map(|targets| Arm { branching, targets }))
                    }
                }
            }
            moves.always.push(always);
            moves.arms.push(arms);
        }
        moves.find_triggers();
        moves
    }

    /// What no run reaches is left out, so that no equation depends on it.
    fn find_triggers(&mut self) {
        let is_reached = self.links.reached_from([self.start()]);
        for &from in &self.order {
            let arms = self.arms[from].iter().enumerate();
            let chosen = arms.map(|(number, arm)| (Some(number), arm.targets));
            for (arm, targets) in chosen.chain([(None, &self.always[from][..])]) {
                for to in targets.iter().filter_map(|target| target.node()) {
                    self.triggers[to].push(Trigger::Edge { from, arm });
                }
            }
        }
        for (index, join) in self.shape.joins.iter().enumerate() {
            if join.sources.iter().all(|&source| is_reached[source]) {
                self.triggers[join.target].push(Trigger::Join(index));
                for &source in &join.sources {
                    self.joins[source].push(index);
                }
            }
        }
    }

    /// The number of nodes, with `START`.
    pub fn size(&self) -> usize {
        self.always.len()
    }

    pub fn start(&self) -> usize {
        self.shape.start_index()
    }

    pub fn is_deferred(&self, node: usize) -> bool {
        self.shape.nodes.get(node).is_some_and(|node| node.deferred)
    }
}

/// The nodes that get a task whenever `targets` are taken. `each` of no items starts none.
pub fn started(targets: &[Target]) -> impl Iterator<Item = usize> {
    targets.iter().filter_map(|target| match *target {
        Target::Node(node) | Target::Send(node) => Some(node),
        Target::End | Target::Each(_) => None,
    })
}
