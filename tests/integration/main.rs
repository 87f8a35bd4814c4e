//! Tests of the public API, in one binary.

mod dsl;
mod graphs;
mod properties;
mod rig;
mod state;
mod threads;
mod tutorials;
mod ui;
