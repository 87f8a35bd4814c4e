//! Steps with many tasks.

use std::{hint::black_box, ops::Range};

use anyhow::Result;
use stategraph::prelude::*;

use super::count_updates;
use crate::{
    measure::{Figures, figures, sample, time},
    work::TASKS,
};

#[derive(GraphState, Clone, Debug, Default)]
struct Batch {
    tasks: usize,
    ballast: Vec<String>,
    #[reducer(append)]
    items: Vec<String>,
    gathered: usize,
}

fn numbers(batch: &Batch) -> Range<usize> {
    0..batch.tasks
}

async fn name(number: usize) -> writes!(Batch) {
    Batch::update_only().items(vec![number.to_string()])
}

fn churn(number: usize) -> writes!(Batch) {
    let churned = (0..10_000_000).fold(number, |hash, round| {
        black_box(hash ^ round).wrapping_mul(31)
    });
    Batch::update_only().items(vec![churned.to_string()])
}

async fn gather(batch: &Batch) -> BatchUpdate {
    Batch::update().gathered(batch.items.len())
}

graph! {
    Light<Batch> {
        nodes { name, gather }

        START -> match numbers { numbers => name(each numbers) };
        name -> gather -> END;
    }
}

graph! {
    Heavy<Batch> {
        nodes { churn, gather }

        START -> match numbers { numbers => churn(each numbers) };
        churn -> gather -> END;
    }
}

pub async fn fan_out() -> Result<Figures> {
    Ok(figures([
        ("1,000 tasks, µs", sample(|| light(TASKS, 0)).await?),
        ("1,000 tasks streamed, µs", sample(streamed).await?),
        ("10,000 tasks, µs", sample(|| light(10 * TASKS, 0)).await?),
        (
            "1,000 tasks on 10 MB, µs",
            sample(|| light(TASKS, 10_000)).await?,
        ),
        (
            "10,000 tasks on 10 MB, µs",
            sample(|| light(10 * TASKS, 10_000)).await?,
        ),
    ]))
}

async fn light(tasks: usize, kilobytes: usize) -> Result<f64> {
    let input = Batch::update()
        .tasks(tasks)
        .ballast(vec!["b".repeat(1_000); kilobytes]);
    // The ballast is made and freed outside the clock.
    let mut kept = None;
    let run = async {
        let batch = Light::new().invoke(input).await?;
        let gathered = batch.gathered;
        kept = (kilobytes > 0).then_some(batch);
        Ok(gathered)
    };
    time(tasks, run).await
}

async fn streamed() -> Result<f64> {
    let run = Light::new().invoke(Batch::update().tasks(TASKS));
    time(
        TASKS as u64 + 1,
        count_updates(run.stream(StreamMode::UPDATES)),
    )
    .await
}

pub async fn cores() -> Result<Figures> {
    const NODES: usize = 8;
    let on = |cores| {
        let run = Heavy::new()
            .invoke(Batch::update().tasks(NODES))
            .max_concurrency(cores);
        time(NODES, async { Ok(run.await?.gathered) })
    };
    Ok(figures([
        ("one core, µs", sample(|| on(1)).await?),
        ("two cores, µs", sample(|| on(NODES)).await?),
    ]))
}
