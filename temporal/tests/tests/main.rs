//! Real worker processes on a real Temporal and PostgreSQL. `.ci/temporal` starts those and runs this.

mod failures;
mod outages;
mod recording;
mod remote;
mod rig;
mod runs;
mod schedules;
