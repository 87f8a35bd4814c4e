//! The counter loop.

use std::{
    process,
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, UNIX_EPOCH},
};

use anyhow::{Result, ensure};
use stategraph::{Database, checkpoint::Checkpointer, prelude::*};

use super::count_updates;
use crate::{
    measure::{Figures, Scratch, figures, sample, time},
    work::{STEP_LIMIT, Storage, server_url},
};

#[derive(GraphState, Clone, Debug, Default)]
pub struct Tally {
    pub count: u64,
    goal: u64,
}

async fn add_one(tally: &Tally) -> TallyUpdate {
    Tally::update().count(tally.count + 1)
}

fn has_arrived(tally: &Tally) -> bool {
    tally.count >= tally.goal
}

graph! {
    pub Counter<Tally> {
        nodes { add_one }

        START -> add_one -> if has_arrived { END } else { add_one };
    }
}

graph! {
    Guarded<Tally> {
        nodes { #[retry] #[timeout(Duration::from_secs(60))] add_one }

        START -> add_one -> if has_arrived { END } else { add_one };
    }
}

pub async fn dressed_steps() -> Result<Figures> {
    let steps = Storage::None.steps();
    let input = || Tally::update().goal(steps);
    let streamed = || count_updates(Counter::new().invoke(input()).stream(StreamMode::UPDATES));
    let guarded = || async { Ok(Guarded::new().invoke(input()).await?.count) };
    let streamed = sample(|| time(steps, streamed())).await?;
    let guarded = sample(|| time(steps, guarded())).await?;
    Ok(figures([
        ("streamed, µs", streamed / steps as f64),
        ("with a retry and a timeout, µs", guarded / steps as f64),
    ]))
}

pub async fn steps(storage: Storage) -> Result<Figures> {
    let mut figures = figures([(
        "step, µs",
        sample(|| step_time(storage, storage.steps())).await?,
    )]);
    if storage == Storage::Memory {
        figures.insert(
            "step of a million, µs".into(),
            sample(|| step_time(storage, 1_000_000)).await?,
        );
    }
    Ok(figures)
}

async fn step_time(storage: Storage, steps: u64) -> Result<f64> {
    let took = match storage {
        Storage::None => {
            let run = Counter::new()
                .invoke(Tally::update().goal(steps))
                .recursion_limit(STEP_LIMIT);
            time(steps, async { Ok(run.await?.count) }).await?
        }
        Storage::Memory => stored(Memory::new(), steps).await?,
        Storage::Sqlite { full_sync } => {
            let file = Scratch::warm()?;
            stored(
                Sqlite::options()
                    .full_sync(full_sync)
                    .open(file.path())
                    .await?,
                steps,
            )
            .await?
        }
        Storage::Server(server) => {
            stored(Database::open(&server_url(server)?).await?, steps).await?
        }
    };
    Ok(took / steps as f64)
}

async fn stored(database: impl Checkpointer, steps: u64) -> Result<f64> {
    let app = Counter::new()
        .with_checkpointer(database)
        .with_hot_threads(0);
    let id = new_id()?;
    let took = time(steps, count_on(&app, &id, steps)).await?;
    ensure!(
        app.thread(id).state().await?.values().count == steps,
        "the count was not stored"
    );
    Ok(took)
}

pub async fn count_on(app: &App<Counter>, id: &str, goal: u64) -> Result<u64> {
    Ok(app
        .thread(id)
        .invoke(Tally::update().goal(goal))
        .recursion_limit(STEP_LIMIT)
        .await?
        .done()?
        .count)
}

/// Also among processes and rounds that share a server.
pub fn new_id() -> Result<String> {
    static THREADS: AtomicU64 = AtomicU64::new(0);
    Ok(format!(
        "{}-{}-{}",
        UNIX_EPOCH.elapsed()?.as_secs(),
        process::id(),
        THREADS.fetch_add(1, Ordering::Relaxed)
    ))
}
