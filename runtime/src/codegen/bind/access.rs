//! All that the checks at compile time know about one node.

use crate::state::{
    GraphState,
    flow::{Flow, Uses},
    output::NodeOutput,
    write_set::WriteSet,
};

#[derive(Clone, Copy)]
pub struct Access {
    /// The fields without a reducer that it may write.
    pub plain: WriteSet,
    pub flow: Flow,
}

impl Access {
    pub const NONE: Self = Self {
        plain: WriteSet::NONE,
        flow: Flow::NONE,
    };

    /// For a node whose output is an `O`.
    pub(super) const fn of<S: GraphState, O: NodeOutput<S>>() -> Self {
        Self {
            plain: O::WRITES,
            flow: O::FLOW,
        }
    }

    pub const fn plain_of<const NODES: usize>(nodes: &[Self; NODES]) -> [WriteSet; NODES] {
        let mut sets = [WriteSet::NONE; NODES];
        let mut node = 0;
        while node < NODES {
            sets[node] = nodes[node].plain;
            node += 1;
        }
        sets
    }

    pub const fn flows_of<const NODES: usize>(nodes: &[Self; NODES]) -> [Flow; NODES] {
        let mut flows = [Flow::NONE; NODES];
        let mut node = 0;
        while node < NODES {
            flows[node] = nodes[node].flow;
            node += 1;
        }
        flows
    }

    /// For a subgraph whose start reads its parent's `reads`, and whose end is `self`.
    pub const fn reading(mut self, reads: Uses) -> Self {
        self.flow.reads = reads;
        self
    }

    /// For a node with an error handler. Each pair has the node's part and then the handler's.
    pub const fn handled(
        mut self,
        plain: &'static [WriteSet; 2],
        writes: &'static [Uses; 2],
    ) -> Self {
        self.plain = WriteSet::union(plain);
        self.flow.writes = Uses::Either(writes);
        self
    }
}
