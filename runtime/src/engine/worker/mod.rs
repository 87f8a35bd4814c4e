//! A worker: it finds the threads on which something is due, and gives each a turn.
//!
//! `dispatcher` reads the list of what is due and spawns the turns. `turn` decides what a thread
//! needs, without the user's types, and `runner` makes the call. `keeper` stores a run's events.
//!
//! Workers do not know of each other. Several may give one thread a turn at once, and the claim in
//! the thread's head lets one of them run.

pub(crate) mod dispatcher;
mod keeper;
mod news;
pub(crate) mod runner;
pub(crate) mod turn;
