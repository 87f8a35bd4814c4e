//! Remote tasks. Each is a standalone activity that its node starts, so no history grows with a
//! fan-out. `task` is the caller's side, `worker` the other, and `activity` what goes between them.

pub(crate) mod activity;
pub(crate) mod payload;
pub(crate) mod task;
pub(crate) mod worker;
