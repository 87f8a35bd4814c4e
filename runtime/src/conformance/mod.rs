//! The tests that a backend must pass, for its author to run. Needs the feature `conformance`.
//!
//! ```
//! # #[tokio::main] async fn main() {
//! let backend = stategraph::Memory::new(); // or your own
//! stategraph::conformance::check_store(backend).await.unwrap();
//! # }
//! ```

mod dice;
mod failures;
mod store;

pub use self::{failures::Failures, store::check_store};
