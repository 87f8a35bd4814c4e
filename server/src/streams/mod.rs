//! Long answers: a run's events in both protocols, and the wait for its end.
//!
//! Every stream reads its run from the database, from the run's first event. So any server can
//! serve it, a client that comes back gets the same events under the same ids, and a slow client
//! holds up nothing but itself.

mod blocks;
mod chunks;
pub(crate) mod classic;
pub(crate) mod commands;
pub(crate) mod feed;
pub(crate) mod filter;
mod frames;
mod namespaces;
pub(crate) mod response;
pub(crate) mod run;
