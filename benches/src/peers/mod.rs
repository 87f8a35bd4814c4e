//! The Rust peers, each in the fastest way that does the same work as durably.

mod adk;
mod cognis;
mod flow;
mod langgraph_rs;

use std::pin::pin;

use anyhow::{Result, bail};
use futures::{Stream, StreamExt};
use sqlx::{
    SqlitePool,
    sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous},
};

use crate::{
    measure::{Figures, Scratch, around, figures, sample, time},
    plan::{ADK, COGNIS, FLOW, LANGGRAPH_RS},
    work::{AGENT_TURNS, Reading, Storage, TURNS, Work},
};

pub async fn run(peer: &str, work: Work) -> Result<Figures> {
    match (peer, work) {
        (_, Work::Count(storage)) => Ok(figures([(
            "step, µs",
            sample(|| count(peer, storage, Reading::Awaited)).await?,
        )])),
        (_, Work::DressedStep) => Ok(figures([(
            "streamed, µs",
            sample(|| count(peer, Storage::None, Reading::Streamed)).await?,
        )])),
        (_, Work::StoredAgent) => Ok(figures([("turn, µs", sample(|| agent(peer)).await?)])),
        (ADK, Work::Chat) => adk::chat(&Scratch::new()?).await,
        (COGNIS, Work::Chat) => cognis::chat(&Scratch::new()?).await,
        (LANGGRAPH_RS, Work::Chat) => langgraph_rs::chat(&Scratch::new()?).await,
        (FLOW, Work::FanOut) => Ok(figures([("1,000 tasks, µs", sample(flow::fan_out).await?)])),
        (_, Work::FanOut) => Ok(figures([
            (
                "1,000 tasks, µs",
                sample(|| fan_out(peer, Reading::Awaited)).await?,
            ),
            (
                "1,000 tasks streamed, µs",
                sample(|| fan_out(peer, Reading::Streamed)).await?,
            ),
        ])),
        _ => bail!("{peer} does not run {work:?}"),
    }
}

async fn count(peer: &str, storage: Storage, reading: Reading) -> Result<f64> {
    let is_on_disk = matches!(storage, Storage::Sqlite { .. });
    let file = if is_on_disk {
        Scratch::warm()?
    } else {
        Scratch::new()?
    };
    let took = match (peer, storage) {
        (ADK, _) => adk::count(storage, &file, reading).await,
        (COGNIS, _) => cognis::count(storage, &file, reading).await,
        (FLOW, Storage::None) => flow::count(storage.steps()).await,
        (LANGGRAPH_RS, _) => langgraph_rs::count(storage, &file, reading).await,
        _ => bail!("{peer} does not count on {storage:?}"),
    }?;
    if is_on_disk {
        file.expect_rows(storage.steps())?;
    }
    Ok(took / storage.steps() as f64)
}

async fn fan_out(peer: &str, reading: Reading) -> Result<f64> {
    match peer {
        ADK => adk::fan_out(reading).await,
        COGNIS => cognis::fan_out(reading).await,
        LANGGRAPH_RS => langgraph_rs::fan_out(reading).await,
        _ => bail!("no peer is called {peer}"),
    }
}

/// None of them has an agent. Two nodes stand in for its model and its tool, and append what those
/// would.
async fn agent(peer: &str) -> Result<f64> {
    let file = Scratch::warm()?;
    let took = match peer {
        ADK => adk::agent(&file).await,
        COGNIS => cognis::agent(&file).await,
        LANGGRAPH_RS => langgraph_rs::agent(&file).await,
        _ => bail!("no peer is called {peer}"),
    }?;
    file.expect_rows(3 * AGENT_TURNS as u64)?;
    Ok(took / AGENT_TURNS as f64)
}

/// The role and the text of the message at `place` in an agent's turn.
fn agent_message(place: usize) -> (&'static str, &'static str) {
    match place {
        0 => ("user", "2 + 3?"),
        1 => ("assistant", r#"add {"a":2,"b":3}"#),
        2 => ("tool", "5"),
        _ => ("assistant", "It is 5."),
    }
}

/// `turn` takes the id of a new thread, and gives the number of updates that it has streamed.
async fn agent_turns<F: Future<Output = u64>>(turn: impl Fn(String) -> F) -> Result<f64> {
    let turns = async {
        let mut updates = 0;
        for id in 0..AGENT_TURNS {
            updates += turn(id.to_string()).await;
        }
        Ok(updates)
    };
    time(3 * AGENT_TURNS as u64, turns).await
}

async fn count_events<T>(events: impl Stream<Item = T>, counts: impl Fn(T) -> bool) -> u64 {
    let mut events = pin!(events);
    let mut count = 0;
    while let Some(event) = events.next().await {
        count += u64::from(counts(event));
    }
    count
}

/// `turn` takes the turn's number, from 0, and gives the number of messages after it.
async fn converse<F: Future<Output = Result<usize>>>(
    file: &Scratch,
    turn: impl Fn(u64) -> F,
) -> Result<Figures> {
    let mut times = Vec::new();
    for number in 0..TURNS {
        times.push(time(2 * number + 2, turn(number as u64)).await?);
    }
    file.expect_rows(TURNS as u64)?;
    Ok(figures([
        ("turn 100, µs", around(100, &times)),
        ("turn 1,000, µs", around(TURNS, &times)),
        ("1,000 turns, MB", file.megabytes()?),
    ]))
}

/// In WAL mode, which some peers do not choose for themselves and all are faster in.
async fn pool(file: &Scratch, full_sync: bool) -> Result<SqlitePool> {
    file.connect()?;
    let sync = if full_sync {
        SqliteSynchronous::Full
    } else {
        SqliteSynchronous::Normal
    };
    let options = SqliteConnectOptions::new()
        .filename(file.path())
        .synchronous(sync);
    // One connection keeps its page cache, and a ping would cost a trip to its thread.
    Ok(SqlitePoolOptions::new()
        .max_connections(1)
        .test_before_acquire(false)
        .connect_with(options)
        .await?)
}
