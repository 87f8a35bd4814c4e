//! Fakes, which stand in for a graph's nodes in a test. [`Faked`] has an example. A
//! [`TestClock`] stands in for time.
//!
//! To test one node, call it with a [`Ctx::new`](crate::Ctx::new). To test a part of a graph, begin
//! there with [`Run::start_at`](crate::Run::start_at).

mod call;
mod faked;
mod next;
mod output;

pub use self::{call::FakeCall, faked::Faked, next::Next, output::FakeOutput};
pub use crate::util::clock::TestClock;
