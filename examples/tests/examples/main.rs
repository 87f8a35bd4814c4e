//! The example binaries, run as real processes.

mod agents;
mod approval;
mod binaries;
mod chat;
mod diagrams;
mod from_langgraph;
mod models;
mod postgres;
mod printed;
mod process;
mod providers;
mod support;
