//! Runs graphs. It knows a graph only by its tables, and a database only by its traits.
//!
//! `docs/architecture.md` follows one call through these modules.

pub(crate) mod batch;
pub(crate) mod call;
pub(crate) mod ctx;
pub(crate) mod event;
pub(crate) mod executor;
pub(crate) mod graph;
pub(crate) mod migrate;
pub(crate) mod subtask;
pub(crate) mod thread;
pub(crate) mod worker;
