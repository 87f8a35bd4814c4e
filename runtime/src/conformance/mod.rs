//! The tests that a backend must pass, for its author to run. Needs the feature `conformance`.
//!
//! ```
//! # #[tokio::main] async fn main() {
//! let backend = stategraph::Memory::new(); // or your own
//! stategraph::conformance::check_checkpointer(backend.clone()).await.unwrap();
//! stategraph::conformance::check_store(backend).await.unwrap();
//! # }
//! ```

mod checkpointer;
mod dice;
mod failures;
mod look_alikes;
mod store;

pub use self::{checkpointer::check_checkpointer, failures::Failures, store::check_store};
