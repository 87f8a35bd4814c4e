//! The example binaries, run as real processes.

mod agents;
mod approval;
mod chat;
mod diagrams;
mod postgres;
mod printed;
mod process;
mod support;
