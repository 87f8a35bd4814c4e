//! What several example binaries share.

pub mod front_desk;
pub mod model;
pub mod support;
