//! The tests that a backend must pass, for its author to run. Needs the feature `conformance`.
//!
//! The suites do not restart the server or cut its connections, so test those failures yourself.
//!
//! ```
//! # #[tokio::main] async fn main() {
//! let backend = stategraph::Memory::new(); // or your own
//! stategraph::conformance::check_checkpointer(backend.clone()).await.unwrap();
//! stategraph::conformance::check_store(backend.clone()).await.unwrap();
//!
//! let open = async || Ok(backend.clone()); // or what opens yours anew
//! stategraph::conformance::check_checkpointer_reopened(&open).await.unwrap();
//! stategraph::conformance::check_store_reopened(&open).await.unwrap();
//! # }
//! ```
//!
//! A later release may add cases, but only for rules that these traits already state, or for
//! methods that it adds.

mod checkpointer;
mod common;
mod failures;
mod rng;
mod store;

pub use self::{
    checkpointer::{check_checkpointer, check_checkpointer_reopened},
    failures::Failures,
    store::{check_store, check_store_reopened},
};
