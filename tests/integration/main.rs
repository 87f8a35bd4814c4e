//! Tests of the public API, in one binary.

mod dsl;
mod graphs;
mod rig;
mod state;
mod threads;
mod tutorials;
mod ui;
mod properties;
mod unrecorded_accidents;
