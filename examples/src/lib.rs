//! What several example binaries share.

pub mod front_desk;
pub mod model;
pub mod ported;
pub mod support;
