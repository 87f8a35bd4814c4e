//! What is stored, and how it is written and read. Nothing here knows a user's types or a database.
//!
//! Threads take three modules. `checkpoint` is the trait that a backend implements, to which
//! records are opaque bytes. `record` is what those bytes mean. `log` writes a call's records
//! through the trait, and keeps that call's lease.
//!
//! `catalog` has the rows beside the logs: threads' cards, runs and kept events. `runs` keeps those
//! in line with the logs.

pub(crate) mod catalog;
pub mod checkpoint;
pub mod documents;
#[cfg(feature = "encryption")]
pub mod encryption;
pub(crate) mod listing;
pub(crate) mod log;
pub(crate) mod record;
pub(crate) mod runs;
pub mod store;
pub mod transfer;
pub(crate) mod upkeep;
