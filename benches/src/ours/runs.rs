//! Queued runs: how soon they start and stop, what they write, and what sleeping threads cost.

use std::{
    env,
    future::pending,
    io::stdin,
    process::{Command, Stdio},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, ensure};
use stategraph::{Database, RunStatus, prelude::*};
use tokio::{
    task::{JoinSet, spawn_blocking},
    time::sleep,
};

use super::{count::new_id, metered::Metered};
use crate::{
    measure::{Figures, Scratch, figures, median, sample, time},
    plan::OURS,
    work::{Storage, server_url},
};

const URL: &str = "BENCH_URL";
const PREFIX: &str = "BENCH_PREFIX";
const SAMPLES: u64 = 41;
const USERS: u32 = 10;
const PAGE: usize = 20;
const IDLE: Duration = Duration::from_secs(10);

#[derive(GraphState, Clone, Debug, Default)]
struct Job {
    then: String,
    began: Option<SystemTime>,
}

async fn work(job: &Job, ctx: &Ctx) -> Result<JobUpdate, NodeError> {
    let began = SystemTime::now();
    match job.then.as_str() {
        "hang" => pending().await,
        "sleep" => ctx.sleep(Duration::from_hours(24))?,
        _ => {}
    }
    Ok(Job::update().began(Some(began)))
}

graph! {
    Jobs<Job> {
        nodes { work }
        START -> work -> END;
    }
}

/// An empty database, which another process can open too.
struct Place {
    url: String,
    prefix: String,
    _file: Scratch,
}

impl Place {
    fn new(storage: Storage) -> Result<Self> {
        let file = Scratch::warm()?;
        let url = match storage {
            Storage::Server(server) => server_url(server)?,
            _ => file.path().display().to_string(),
        };
        Ok(Self {
            url,
            prefix: format!("runs_{}", std::process::id()),
            _file: file,
        })
    }
}

async fn open(url: &str, prefix: &str) -> Result<Database> {
    if url.contains("://") {
        return Ok(Database::options().prefix(prefix).open(url).await?);
    }
    Ok(Database::open(url).await?)
}

pub async fn delays(storage: Storage) -> Result<Figures> {
    let place = Place::new(storage)?;
    let database = open(&place.url, &place.prefix).await?;
    let app = Jobs::new().with_checkpointer(database.clone());

    let worker = tokio::spawn(app.worker().run_until(pending::<()>()));
    let own_starts = starts(&app).await?;
    worker.abort();

    let mut other = Command::new(env::current_exe()?)
        .args(["cell", "run-worker", OURS])
        .env(URL, &place.url)
        .env(PREFIX, &place.prefix)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()?;
    let other_starts = starts(&app).await?;
    let cancels = cancels(&app).await?;
    ensure!(other.wait()?.success(), "the other worker failed");

    let (direct, queued) = writes(Metered::new(database)).await?;
    let slowest = |samples: &[f64]| samples.iter().copied().fold(0.0, f64::max);
    Ok(figures([
        ("start in its process, ms", median(own_starts)),
        ("slowest start in another, ms", slowest(&other_starts)),
        ("start in another, ms", median(other_starts)),
        ("slowest cancel in another, ms", slowest(&cancels)),
        ("direct turn, writes", direct),
        ("queued turn, writes", queued),
    ]))
}

/// The other process of [`delays`], which works until its input is closed.
pub async fn worker() -> Result<Figures> {
    let database = open(&env::var(URL)?, &env::var(PREFIX)?).await?;
    let closed = spawn_blocking(|| stdin().read_line(&mut String::new()));
    let app = Jobs::new().with_checkpointer(database);
    app.worker().run_until(closed).await?;
    Ok(Figures::new())
}

/// The milliseconds from calling `enqueue` until the node runs. The first run only warms up.
async fn starts(app: &App<Jobs>) -> Result<Vec<f64>> {
    let thread = app.thread(new_id()?);
    let mut samples = Vec::new();
    for number in 0..=SAMPLES {
        rest(number).await;
        let asked = SystemTime::now();
        let run = thread.invoke(Job::update()).enqueue().await?;
        let began = run.wait().await?.done()?.began.context("no node ran")?;
        samples.push(began.duration_since(asked)?.as_secs_f64() * 1e3);
    }
    Ok(samples.split_off(1))
}

/// The milliseconds until `cancel` returns, which is after the node was dropped.
async fn cancels(app: &App<Jobs>) -> Result<Vec<f64>> {
    let thread = app.thread(new_id()?);
    let mut samples = Vec::new();
    for number in 0..SAMPLES {
        let run = thread.invoke(Job::update().then("hang")).enqueue().await?;
        while run.status().await? != RunStatus::Running {
            sleep(Duration::from_millis(5)).await;
        }
        rest(number).await;
        let cancel = async { Ok(run.cancel().await?) };
        samples.push(time(RunStatus::Cancelled, cancel).await? / 1e3);
    }
    Ok(samples)
}

/// Spreads the samples over a worker's interval of polling.
async fn rest(sample: u64) {
    sleep(Duration::from_millis(5 + sample * 37 % 100)).await;
}

/// The writes of a direct turn and of a queued one.
async fn writes(database: Metered) -> Result<(f64, f64)> {
    let app = Jobs::new().with_checkpointer(database.clone());
    let thread = app.thread(new_id()?);
    thread.invoke(Job::update()).await?.done()?;
    let direct = database.take().writes;
    let run = thread.invoke(Job::update()).enqueue().await?;
    app.worker().run_until(run.wait()).await?;
    ensure!(
        run.status().await? == RunStatus::Done,
        "the run is not done"
    );
    Ok((direct.into(), database.take().writes.into()))
}

pub async fn sleepers(storage: Storage) -> Result<Figures> {
    let place = Place::new(storage)?;
    let database = open(&place.url, &place.prefix).await?;
    let app = Jobs::new()
        .with_checkpointer(database.clone())
        .with_name("jobs");
    let mut all = Figures::new();
    for (from, to, size) in [(0, 1_000, "1,000"), (1_000, 100_000, "100,000")] {
        put_to_sleep(&app, from, to).await?;
        let idle = idle_reads(Metered::new(database.clone())).await?;
        let seconds = IDLE.as_secs_f64();
        let waited: f64 = idle.iter().sum();
        all.insert(
            format!("idle at {size}, reads/s"),
            idle.len() as f64 / seconds,
        );
        all.insert(format!("idle at {size}, µs/s"), waited / seconds);
        all.insert(format!("page at {size}, µs"), sample(|| page(&app)).await?);
    }
    Ok(all)
}

async fn put_to_sleep(app: &App<Jobs>, from: u32, to: u32) -> Result<()> {
    const LANES: u32 = 64;
    let mut lanes = JoinSet::new();
    for lane in 0..LANES {
        let app = app.clone();
        lanes.spawn(async move {
            for number in (from + lane..to).step_by(LANES as usize) {
                let thread = app.thread(number.to_string());
                thread.set_metadata([("user", number % USERS)]).await?;
                let call = thread.invoke(Job::update().then("sleep")).call_id("nap");
                call.await?.paused().context("it does not sleep")?;
            }
            Ok(())
        });
    }
    lanes.join_all().await.into_iter().collect()
}

/// The microseconds of each read that a worker with nothing to do makes.
async fn idle_reads(database: Metered) -> Result<Vec<f64>> {
    let app = Jobs::new().with_checkpointer(database.clone());
    let worker = app.with_name("jobs").worker();
    worker.run_until(sleep(IDLE)).await?;
    let meter = database.take();
    ensure!(meter.writes == 0, "an idle worker wrote");
    let times = meter.read_times.iter();
    Ok(times.map(|time| time.as_secs_f64() * 1e6).collect())
}

/// One user's newest threads.
async fn page(app: &App<Jobs>) -> Result<f64> {
    let list = app.threads().metadata("user", 7).newest_first().limit(PAGE);
    time(PAGE, async { Ok(list.await?.len()) }).await
}
