//! What all other modules stand on: settings, errors, users, and the state that requests share.

pub(crate) mod error;
pub(crate) mod load;
pub(crate) mod metrics;
pub(crate) mod refusal;
pub(crate) mod settings;
pub(crate) mod shared;
pub(crate) mod user;
