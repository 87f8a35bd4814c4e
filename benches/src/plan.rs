//! Who runs which work.

use anyhow::{Context, Result};

use crate::work::{Storage, Work};

pub const OURS: &str = "stategraph";
/// The least that the work could cost, with no graph around it.
pub const FLOOR: &str = "floor";
pub const FLOW: &str = "graph-flow";
pub const COGNIS: &str = "cognis-graph";
pub const ADK: &str = "adk-graph";
pub const LANGGRAPH_RS: &str = "langgraph (crate)";
pub const PYTHON: &str = "LangGraph";
pub const RUNNERS: [&str; 7] = [OURS, FLOOR, FLOW, COGNIS, ADK, LANGGRAPH_RS, PYTHON];

pub struct Row {
    pub name: &'static str,
    pub work: Work,
    pub runners: &'static [&'static str],
    /// Processes for each runner. Work that is slow, or does not depend on the clock, gets fewer.
    pub rounds: usize,
}

const fn row(
    name: &'static str,
    work: Work,
    runners: &'static [&'static str],
    rounds: usize,
) -> Row {
    Row {
        name,
        work,
        runners,
        rounds,
    }
}

const FULL: Storage = Storage::Sqlite { full_sync: true };
const NORMAL: Storage = Storage::Sqlite { full_sync: false };
const POSTGRES: Storage = Storage::Server("POSTGRES");

/// graph-flow keeps no history and has no SQLite store and no stream. cognis-graph has no setting for SQLite's
/// sync.
pub const PLAN: &[Row] = &[
    row(
        "step",
        Work::Count(Storage::None),
        &[OURS, FLOW, COGNIS, ADK, LANGGRAPH_RS, PYTHON],
        5,
    ),
    row(
        "dressed-step",
        Work::DressedStep,
        &[OURS, COGNIS, ADK, LANGGRAPH_RS, PYTHON],
        5,
    ),
    row(
        "memory",
        Work::Count(Storage::Memory),
        &[OURS, COGNIS, ADK, LANGGRAPH_RS, PYTHON],
        5,
    ),
    row(
        "sqlite-full",
        Work::Count(FULL),
        &[OURS, FLOOR, COGNIS, ADK, LANGGRAPH_RS, PYTHON],
        5,
    ),
    row(
        "sqlite-normal",
        Work::Count(NORMAL),
        &[OURS, FLOOR, ADK, LANGGRAPH_RS, PYTHON],
        5,
    ),
    row("postgres", Work::Count(POSTGRES), &[OURS, FLOOR], 5),
    row("mysql", Work::Count(Storage::Server("MYSQL")), &[OURS], 3),
    row("redis", Work::Count(Storage::Server("REDIS")), &[OURS], 3),
    row(
        "mongodb",
        Work::Count(Storage::Server("MONGODB")),
        &[OURS],
        3,
    ),
    row(
        "chat",
        Work::Chat,
        &[OURS, COGNIS, ADK, LANGGRAPH_RS, PYTHON],
        3,
    ),
    row("load", Work::Load, &[OURS], 3),
    row("long-threads", Work::LongThreads, &[OURS], 3),
    row(
        "fan-out",
        Work::FanOut,
        &[OURS, FLOW, COGNIS, ADK, LANGGRAPH_RS, PYTHON],
        5,
    ),
    row("cores", Work::Cores, &[OURS], 5),
    row("shared-file", Work::SharedFile, &[OURS], 5),
    row("waiting", Work::Waiting, &[OURS], 1),
    row("million-turns", Work::MillionTurns, &[OURS], 1),
    row("agent", Work::Agent, &[OURS, PYTHON], 3),
    row(
        "stored-agent",
        Work::StoredAgent,
        &[OURS, COGNIS, ADK, LANGGRAPH_RS, PYTHON],
        5,
    ),
    row("workers", Work::Workers, &[OURS], 3),
    row("worker", Work::Worker, &[], 0),
    row("runs-sqlite", Work::Runs(FULL), &[OURS], 3),
    row("runs-postgres", Work::Runs(POSTGRES), &[OURS], 3),
    row("run-worker", Work::RunWorker, &[], 0),
    row("sleepers-sqlite", Work::Sleepers(FULL), &[OURS], 1),
    row("sleepers-postgres", Work::Sleepers(POSTGRES), &[OURS], 1),
    row("search", Work::Search, &[OURS], 1),
    row("crates", Work::Crates, &[OURS], 1),
];

pub fn find(name: &str) -> Result<&'static Row> {
    let names = || {
        PLAN.iter()
            .filter(|row| row.rounds > 0)
            .map(|row| row.name)
            .collect::<Vec<_>>()
            .join(", ")
    };
    PLAN.iter()
        .find(|row| row.name == name)
        .with_context(|| format!("no work is called {name:?}; choose from {}", names()))
}
