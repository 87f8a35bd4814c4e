//! What `graph!` works out from the wiring for the check that each needed field is set.
//!
//! A *value* is a set of fields. Value `n` is what node `n` always sets, the one after those is the
//! graph's inputs, and the gates follow. Where a node is meant, the number after the last node
//! stands for `START`, and the one after that for `END`.

use super::text::ConstString;
use crate::{engine::graph::wiring::Wiring, state::flow::Flow};

pub struct Dataflow {
    pub wiring: &'static Wiring,
    /// For each gate, 1 if it has the fields that all of its operands have, or 0 for those that any
    /// has; and the number of its operands.
    pub gates: Table<2>,
    /// The operands of one gate after the other.
    pub operands: Table<1>,
    /// Each node to check, with the value that is set when its step begins.
    pub nodes: Table<2>,
    /// Each router or error handler to check: its node, the value before that, and its place in
    /// `functions`.
    pub attached: Table<3>,
    pub functions: &'static [(Role, &'static str, Flow)],
    /// The value that is set when the run ends, if the outputs are to be checked.
    pub at_end: Option<usize>,
    /// The ways into each node.
    pub hops: Hops,
    /// The ways towards `END`.
    pub endings: Hops,
}

/// Rows of `WIDTH` numbers, each in four bytes with the lowest first. Every graph has these tables,
/// and rustc checks one byte string much faster than an array with a literal for each number.
#[derive(Clone, Copy)]
pub struct Table<const WIDTH: usize>(&'static [[[u8; 4]; WIDTH]]);

impl<const WIDTH: usize> Table<WIDTH> {
    pub const fn new(bytes: &'static [u8]) -> Self {
        let (numbers, _) = bytes.as_chunks();
        let (rows, _) = numbers.as_chunks();
        Self(rows)
    }

    pub(super) const fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) const fn row(&self, index: usize) -> [usize; WIDTH] {
        let mut row = [0; WIDTH];
        let mut column = 0;
        while column < WIDTH {
            // This runs for every number, and a call of `from_le_bytes` is slow in a constant.
            let [a, b, c, d] = self.0[index][column];
            row[column] = a as usize | (b as usize) << 8 | (c as usize) << 16 | (d as usize) << 24;
            column += 1;
        }
        row
    }
}

/// From a node to a node, by a kind of way, and the value that is set on it.
pub type Hops = Table<4>;

// The kinds of hop that are not always taken. `graph!` has the same numbers.
pub(super) const CHOSEN: usize = 1;
/// The branch ends, because the worker that it leads to is sent no items.
pub(super) const NO_ITEMS: usize = 2;
/// The branch ends, because the join that it leads to never fills.
pub(super) const UNFILLED: usize = 3;

/// What a function does for its node.
#[derive(Clone, Copy)]
pub enum Role {
    /// It also has what its node sets.
    Router,
    Handler,
    /// An `#[output]`, which reads the subgraph's last state.
    Output(&'static Wiring),
    /// Not a function, but the node's value, with its wiring if it is a subgraph wired by name.
    Value(Option<&'static Wiring>),
}

/// What needs a field.
#[derive(Clone, Copy)]
pub(super) enum Reader {
    Node(usize),
    /// A row of [`Dataflow::attached`].
    Attached(usize),
    /// A place in the graph's outputs.
    Output(usize),
}

/// A need that the wiring does not meet.
pub struct Unmet {
    /// The token to underline. The hops, the attached functions and the outputs have one each, in
    /// this order.
    pub site: usize,
    pub text: ConstString,
}

/// Fails the constant, with the error on the call of this.
#[track_caller]
pub const fn fail(unmet: &Unmet) {
    panic!("{}", unmet.text.as_str())
}

impl Dataflow {
    pub(super) const fn start(&self) -> usize {
        self.wiring.flows.len()
    }

    pub(super) const fn end(&self) -> usize {
        self.start() + 1
    }

    pub(super) const fn name(&self, node: usize) -> &'static str {
        if node < self.start() {
            self.wiring.topology.nodes[node].name
        } else if node == self.start() {
            "START"
        } else {
            "END"
        }
    }
}
