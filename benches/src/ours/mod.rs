//! stategraph, through its public API and with its defaults.

mod agent;
mod chat;
mod count;
mod crates;
mod footprint;
mod growth;
mod metered;
mod parallel;
mod runs;
mod search;
mod throughput;

use anyhow::Result;
use stategraph::{
    Graph,
    stream::{Event, EventStream},
};

use crate::{measure::Figures, work::Work};

pub async fn run(work: Work) -> Result<Figures> {
    match work {
        Work::Count(storage) => count::steps(storage).await,
        Work::DressedStep => count::dressed_steps().await,
        Work::Chat => chat::turns().await,
        Work::Load => chat::first_load().await,
        Work::LongThreads => growth::long_threads().await,
        Work::FanOut => parallel::fan_out().await,
        Work::Cores => parallel::cores().await,
        Work::SharedFile => throughput::shared_file().await,
        Work::Workers => throughput::workers(),
        Work::Worker => throughput::worker().await,
        Work::Waiting => footprint::waiting().await,
        Work::MillionTurns => footprint::million_turns().await,
        Work::Agent => agent::turn().await,
        Work::StoredAgent => agent::stored_turn().await,
        Work::Runs(storage) => runs::delays(storage).await,
        Work::RunWorker => runs::worker().await,
        Work::Sleepers(storage) => runs::sleepers(storage).await,
        Work::Search => search::search().await,
        Work::Crates => crates::count(),
    }
}

async fn count_updates<G: Graph>(mut events: EventStream<G>) -> Result<u64> {
    let mut updates = 0;
    while let Some(event) = events.next().await {
        updates += u64::from(matches!(event?, Event::Update(_)));
    }
    Ok(updates)
}
