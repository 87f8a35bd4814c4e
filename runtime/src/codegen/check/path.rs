//! Finds a path on which a field stays unset. It runs only once the check has failed.

use super::{
    tables::{CHOSEN, Dataflow, Hops, NO_ITEMS, UNFILLED},
    text::ConstString,
};
use crate::state::flow::FieldBits;

const UNREACHED: usize = usize::MAX;

/// A path of more nodes than this is shown without its middle.
const MAX_SHOWN: usize = 10;

/// The shortest paths from `START`. `SIZE` is greater than the number of `END`.
pub(super) struct Paths<const SIZE: usize> {
    hops: Hops,
    /// For each node, the number of hops to it.
    length: [usize; SIZE],
    /// For each node that is reached, the last of those hops.
    last_hop: [usize; SIZE],
}

impl<const SIZE: usize> Paths<SIZE> {
    /// The paths into nodes on which the field with the bit `field` is unset.
    pub(super) const fn to_nodes(graph: &Dataflow, values: &[FieldBits], field: FieldBits) -> Self {
        Self::search(graph, graph.hops, values, field, &[false; SIZE], false)
    }

    /// The paths to `END` on which the field stays unset. `matters` has the nodes that lead to one
    /// which sets it.
    pub(super) const fn to_end(
        graph: &Dataflow,
        values: &[FieldBits],
        field: FieldBits,
        matters: &[bool; SIZE],
    ) -> Self {
        // The most telling path is the one that could have set the field and chose not to. A branch
        // that has nothing to do with it comes next, and a join that stays open last.
        let mut paths = Self::search(graph, graph.endings, values, field, matters, false);
        if !paths.reaches(graph.end()) {
            paths = Self::search(graph, graph.endings, values, field, &[false; SIZE], false);
        }
        if !paths.reaches(graph.end()) {
            paths = Self::search(graph, graph.endings, values, field, &[false; SIZE], true);
        }
        paths
    }

    /// It leaves the nodes in `matters` only by a choice.
    const fn search(
        graph: &Dataflow,
        hops: Hops,
        values: &[FieldBits],
        field: FieldBits,
        matters: &[bool; SIZE],
        may_stay_open: bool,
    ) -> Self {
        let mut paths = Self {
            hops,
            length: [UNREACHED; SIZE],
            last_hop: [0; SIZE],
        };
        paths.length[graph.start()] = 0;
        // The hops are in the order of the flow, so a few rounds are enough.
        let mut has_changed = true;
        while has_changed {
            has_changed = false;
            let mut next = 0;
            while next < hops.len() {
                let [from, mut to, kind, value] = hops.row(next);
                if matches!(kind, NO_ITEMS | UNFILLED) {
                    to = graph.end();
                }
                let strays = matters[from] && !matters[to] && !matches!(kind, CHOSEN | NO_ITEMS);
                let is_open = values[value] & field == 0
                    && !strays
                    && (kind != UNFILLED || may_stay_open)
                    && paths.reaches(from);
                if is_open && paths.length[from] + 1 < paths.length[to] {
                    paths.length[to] = paths.length[from] + 1;
                    paths.last_hop[to] = next;
                    has_changed = true;
                }
                next += 1;
            }
        }
        paths
    }

    const fn reaches(&self, node: usize) -> bool {
        self.length[node] != UNREACHED
    }

    /// The index of the hop by which the path arrives at `node`.
    pub(super) const fn arrival(&self, node: usize) -> usize {
        self.last_hop[node]
    }

    /// Adds the words that name the path to `goal`.
    pub(super) const fn describe(&self, graph: &Dataflow, goal: usize, text: &mut ConstString) {
        if !self.reaches(goal) {
            return;
        }
        let length = self.length[goal];
        let mut nodes = [graph.start(); SIZE];
        let mut node = goal;
        while node != graph.start() {
            nodes[self.length[node]] = node;
            node = self.hops.row(self.last_hop[node])[0];
        }
        text.push(&[" on the path START"]);
        let mut place = 1;
        while place <= length {
            if place == MAX_SHOWN / 2 && length >= MAX_SHOWN {
                text.push(&[" -> .."]);
                place = length + 1 - MAX_SHOWN / 2;
            }
            text.push(&[" -> ", graph.name(nodes[place])]);
            place += 1;
        }
        if goal == graph.end() {
            let [_, to, kind, _] = self.hops.row(self.last_hop[goal]);
            match kind {
                NO_ITEMS => text.push(&[", where `", graph.name(to), "` is sent no items"]),
                UNFILLED => text.push(&[", where the join into `", graph.name(to), "` stays open"]),
                _ => {}
            }
        }
    }
}

/// Adds to `nodes` all the nodes that lead to one of them.
pub(super) const fn add_ancestors(graph: &Dataflow, nodes: &mut [bool]) {
    let mut has_changed = true;
    while has_changed {
        has_changed = false;
        let mut next = graph.hops.len();
        while next > 0 {
            next -= 1;
            let [from, to, ..] = graph.hops.row(next);
            if nodes[to] && !nodes[from] {
                nodes[from] = true;
                has_changed = true;
            }
        }
    }
}

/// Whether some path leads from `from` to `to`.
pub(super) const fn leads_to<const SIZE: usize>(graph: &Dataflow, from: usize, to: usize) -> bool {
    let mut nodes = [false; SIZE];
    nodes[to] = true;
    add_ancestors(graph, &mut nodes);
    nodes[from]
}
