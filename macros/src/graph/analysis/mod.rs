//! What follows from a graph's wiring alone: its faults, which nodes can share a step, and which
//! have run before another.
//!
//! Nodes are indices here; names, spans and wording are the caller's. The module uses nothing
//! outside itself, so that a property test can include it and hold it against the executor.

mod bit_set;
mod dataflow;
mod digraph;
mod faults;
mod overlap;
mod shape;
mod tables;
#[cfg(test)]
mod tests;
mod uneven;

pub use self::{
    dataflow::{Dataflow, Hop, HopKind},
    faults::{Fault, faults},
    shape::{Exits, Join, NodeShape, Shape, Target},
    tables::{hop_table, table},
};

/// For each node, its *step mates* in ascending order: the nodes that can share a step with it. A
/// worker that can run beside itself is its own mate. The answer may name a pair that never meets,
/// but misses none that does.
pub fn step_mates(shape: &Shape) -> Vec<Vec<usize>> {
    let overlap = overlap::Overlap::of(shape);
    (0..shape.nodes.len())
        .map(|node| overlap.step_mates(node).iter().collect())
        .collect()
}
