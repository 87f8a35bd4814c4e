//! The checks that `graph!` leaves to rustc's evaluation of constants, because they need what only
//! the nodes' types say.

pub(crate) mod conflict;
pub(crate) mod dataflow;
mod explain;
mod misuse;
mod path;
pub(crate) mod tables;
pub(crate) mod text;
