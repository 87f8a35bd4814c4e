//! What people need to know about a graph beyond the tables that run it.

use super::topology::{Exits, Former, Topology};
use crate::state::{
    flow::{Flow, Port},
    schema::Schema,
};

/// Stands for `START` as an arrow's source, and for `END` as its target.
pub const OUTSIDE: usize = usize::MAX;

#[derive(Debug)]
pub struct Wiring {
    pub topology: &'static Topology,
    /// The nodes in the order of their declaration.
    pub declared: &'static [usize],
    /// Every edge that is no join.
    pub arrows: &'static [Arrow],
    /// The nodes that are values, ascending, with their own wiring if they are graphs.
    pub values: &'static [(usize, Option<&'static Wiring>)],
    /// The state's fields, to which the indexes below point.
    pub schema: &'static Schema,
    /// What each node reads and writes.
    pub flows: &'static [Flow],
    pub inputs: &'static [Port],
    pub outputs: &'static [Port],
}

#[derive(Debug)]
pub struct Arrow {
    pub from: usize,
    pub to: usize,
    /// Whether a run may or may not take it.
    pub is_chosen: bool,
    /// When it is taken and what it carries.
    pub label: &'static str,
}

impl Wiring {
    pub(crate) const BLANK: Self = {
        let topology = &Topology {
            name: "",
            nodes: &[],
            start: Exits::NONE,
            joins: &[],
            former: Former::NONE,
        };
        Self {
            topology,
            declared: &[],
            arrows: &[],
            values: &[],
            schema: &const { Schema::new("", &[], 1, &[]) },
            flows: &[],
            inputs: &[],
            outputs: &[],
        }
    };

    pub(crate) const fn field_name(&self, index: usize) -> &'static str {
        self.schema.fields[index].name
    }

    pub(crate) fn subgraph(&self, node: usize) -> Option<&'static Self> {
        let place = self.values.binary_search_by_key(&node, |value| value.0);
        self.values[place.ok()?].1
    }
}
