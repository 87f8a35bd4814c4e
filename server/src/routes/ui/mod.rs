//! The page at `/ui`, and the routes that only it uses.

pub(super) mod files;
pub(super) mod graphs;
pub(super) mod lists;
mod questions;
pub(super) mod runs;
mod tokens;
pub(super) mod watch;
