//! What the server stores, and the rules for changing it. Nothing here knows a route.

pub(crate) mod assistant;
pub(crate) mod chore;
pub(crate) mod cron;
pub(crate) mod expiry;
pub(crate) mod launch;
pub(crate) mod plan;
pub(crate) mod run;
pub(crate) mod thread;
