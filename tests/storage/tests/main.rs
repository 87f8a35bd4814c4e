//! Tests of the databases, in one binary. Those that need a server are `#[ignore]`d; `.ci/with-servers` runs them.

mod conformance;
mod encryption;
mod reliability;
mod rig;
