//! The memory across threads.

mod conformance;
mod filters;
mod handle;
mod in_nodes;
mod list_store;
mod sqlite;
mod wrapper;
