//! Writes and reads a thread's log through a checkpointer.
//!
//! A call holds its thread by a claim: the head says `Running`, carries the call's random epoch,
//! and has a lease that ends at some time. Every commit is a compare-and-swap on the head, so a
//! call that has lost its claim can store nothing more, whatever the clocks say. The lease only
//! tells other calls when they may take the thread from a runner that has died.
//!
//! `writer` makes a call's commits. `lease` renews its lease, and releases the thread if the call
//! is dropped. `claim` ends a claim from outside.

pub(crate) mod claim;
pub(crate) mod lease;
pub(crate) mod pages;
pub(crate) mod reread;
mod span;
pub(crate) mod stops;
pub(crate) mod writer;
