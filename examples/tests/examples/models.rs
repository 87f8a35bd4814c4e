//! The strict server of the integration tests, of which these tests need only a part.

#![allow(dead_code, unused_imports, unused_macros)]

#[path = "../../../tests/integration/models/frames.rs"]
mod frames;
#[path = "../../../tests/integration/models/recording.rs"]
mod recording;
#[path = "../../../tests/integration/models/rules/mod.rs"]
mod rules;
#[path = "../../../tests/integration/models/scripted/mod.rs"]
pub mod scripted;
#[path = "../../../tests/integration/models/server.rs"]
pub mod server;
