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
mod throughput;

use anyhow::Result;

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
        Work::Runs(storage) => runs::delays(storage).await,
        Work::RunWorker => runs::worker().await,
        Work::Sleepers(storage) => runs::sleepers(storage).await,
        Work::Crates => crates::count(),
    }
}
