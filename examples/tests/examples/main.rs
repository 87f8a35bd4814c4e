//! The example binaries, run as real processes.

mod approval;
mod chat;
mod printed;
mod process;
