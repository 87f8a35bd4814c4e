//! The only way from generated code into the runtime. It is no public API, and changes with the macro crate.

mod graph;
mod state;

pub use self::{graph::*, state::*};
#[cfg(feature = "cli")]
pub use crate::cli::command;
