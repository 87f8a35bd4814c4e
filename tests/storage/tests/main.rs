//! Tests of the databases, in one binary. Those that need a server are `#[ignore]`d;
//! `.ci/with-servers` runs them.

mod conformance;
mod diary;
mod documents;
mod encryption;
mod format;
mod mongodb;
mod operations;
mod redis;
mod reliability;
mod rig;
mod runs;
mod sql;
