//! Seeded properties of the executor and of the wiring analysis, over random graphs.

#[path = "../../../macros/src/graph/analysis/mod.rs"]
#[allow(unused_imports, reason = "the macro uses more of it")]
mod analysis;
mod determinism;
mod long_threads;
mod needs;
mod paths;
mod random_graph;
mod random_shape;
mod resumption;
mod rig;
mod soundness;
mod stopping;
mod unsteady;
