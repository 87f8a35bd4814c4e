//! Tests of the public API, in one binary.

mod agent;
mod costs;
mod dataflow;
mod deploy;
mod diagrams;
mod dsl;
mod graphs;
mod growth;
mod inspector;
mod json;
mod layout;
mod manual;
mod mcp;
mod models;
mod properties;
mod rig;
mod spans;
mod state;
mod store;
mod testing;
mod threads;
mod tutorials;
