//! The work that every runner does alike. `python/cells.py` has the same sizes.

use std::env;

use anyhow::{Context, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    /// One node adds 1 and a router loops.
    Count(Storage),
    /// The same without a checkpointer: streamed, and with a retry and a timeout.
    DressedStep,
    /// A turn adds a user's message and a reply to one thread, on SQLite with full sync.
    Chat,
    Load,
    LongThreads,
    /// Each task appends one item, and one node follows them all.
    FanOut,
    Cores,
    SharedFile,
    Waiting,
    MillionTurns,
    /// The model calls a tool, reads its result and answers.
    Agent,
    /// The same, streamed and on SQLite with full sync.
    StoredAgent,
    Workers,
    /// One of the processes that `Workers` starts.
    Worker,
    /// Queued runs, with a worker in this process and then in another.
    Runs(Storage),
    /// The other process of `Runs`.
    RunWorker,
    /// An idle worker and a list, among few sleeping threads and among many.
    Sleepers(Storage),
    /// By meaning, on PostgreSQL with its vector index and without.
    Search,
    Crates,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    None,
    Memory,
    Sqlite {
        full_sync: bool,
    },
    /// Named as in `STATEGRAPH_POSTGRES_URL`.
    Server(&'static str),
}

impl Storage {
    pub fn steps(self) -> u64 {
        if matches!(self, Self::None | Self::Memory) {
            10_000
        } else {
            1_000
        }
    }
}

/// How the caller takes a run's result.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Awaited,
    /// As a stream with an event for each task's update.
    Streamed,
}

pub const TURNS: usize = 1_000;
/// Each on a new thread.
pub const AGENT_TURNS: usize = 100;
pub const TASKS: usize = 1_000;
/// Steps that a run may take, above all that is asked for.
pub const STEP_LIMIT: usize = 2_000_000;

pub fn message_text() -> String {
    "m".repeat(200)
}

pub fn server_url(server: &str) -> Result<String> {
    let variable = format!("STATEGRAPH_{server}_URL");
    env::var(&variable)
        .with_context(|| format!("{variable} is not set; start this with benches/run"))
}
