//! What `docs/runs.md` promises, on every backend.

mod bad_input;
mod call_ids;
mod cancelling;
mod costs;
mod crashes;
mod dispatchers;
mod following;
mod kills;
mod lists;
mod queue;
pub mod shop;
mod timers;
mod upkeep;
mod workers;
