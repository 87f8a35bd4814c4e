//! What the code that our macros generate calls.

#![allow(missing_docs, reason = "only generated code names these items")]

pub(crate) mod bind;
pub(crate) mod check;
mod precompiled;
pub(crate) mod private;
