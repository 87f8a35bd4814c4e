//! Tools for people who develop and operate graphs: diagrams, the inspector, the command, fakes
//! for nodes, and the test suites for backends.

#[cfg(feature = "cli")]
pub(crate) mod cli;
#[cfg(feature = "conformance")]
pub mod conformance;
pub(crate) mod diagram;
#[cfg(feature = "inspect")]
pub(crate) mod inspect;
pub mod testing;
