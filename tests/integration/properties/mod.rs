//! Seeded properties of the executor and of the wiring analysis, over random graphs.

#[path = "../../../macros/src/graph/analysis/mod.rs"]
mod analysis;
mod determinism;
mod needs;
mod paths;
mod random_graph;
mod random_shape;
mod resumption;
mod rig;
mod soundness;
mod stopping;
mod unsteady;
