//! The processes of the tests.
//!
//! `fleet threads FLAG...` is a worker of the graph, `fleet tasks FLAG...` one of the remote task, and
//! `fleet serve PORT DATABASE_URL` serves the graphs of the protocol's suite.

use std::{env, error::Error, io, process, time::Duration};

use fleet::{FLEET, connect, database, do_job, job, office, until_gate_opens};
use stategraph_server::Server;
use stategraph_temporal::Temporal;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::filter::LevelFilter;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    tracing_subscriber::fmt()
        .with_max_level(LevelFilter::WARN)
        .with_writer(io::stderr)
        .init();
    let args = Vec::from_iter(env::args().skip(1));
    let url = env::var("STATEGRAPH_TEMPORAL_URL")?;
    match &args[..] {
        [role, port, database] if role == "serve" => serve(port.parse()?, database, &url).await,
        [role, flags @ ..] => work(role, flags, connect(&url).await).await,
        [] => Err("usage: fleet threads|tasks FLAG... | fleet serve PORT DATABASE_URL".into()),
    }
}

async fn serve(port: u16, database: &str, temporal: &str) -> Result<(), Box<dyn Error>> {
    let server = fixtures::add_graphs(Server::open(database).await?, Duration::from_secs(10));
    let server = fixtures::as_the_suite_expects(server);
    let server = server.dispatcher(Temporal::connect(temporal).await?);
    Ok(server.serve(("127.0.0.1", port)).await?)
}

async fn work(role: &str, flags: &[String], mut temporal: Temporal) -> Result<(), Box<dyn Error>> {
    let has = |flag: &str| flags.iter().any(|given| given == flag);
    let mut terminate = signal(SignalKind::terminate())?;
    let database = database(has("encrypted")).await;
    if has("store") {
        temporal = temporal.with_store(database.clone());
    }
    if has("short-ttl") {
        temporal = temporal.with_payload_ttl(Duration::from_secs(1));
    }
    if has("three-in-flight") {
        temporal = temporal.with_max_tasks_in_flight(3);
    }
    let grace = Duration::from_secs(1);
    if role == "tasks" {
        let worker = temporal.task_worker().handle(job(), do_job);
        let worker = worker.max_concurrent_tasks(8).shutdown_grace(grace);
        return Ok(worker.run_until(terminate.recv()).await?);
    }

    let app = office(&FLEET, database, &temporal).with_dispatcher(temporal.clone());
    let stalls = has("stall-before-claim");
    let mut worker = app.worker_with(move |_| {
        let temporal = temporal.clone();
        async move {
            if stalls {
                println!("stalled");
                until_gate_opens().await;
            }
            Ok(temporal)
        }
    });
    if has("die-after-run") {
        worker = worker.after_run(|_| process::exit(3));
    }
    if has("one-thread") {
        worker = worker.max_concurrent_threads(1);
    }
    Ok(worker
        .shutdown_grace(grace)
        .run_until(terminate.recv())
        .await?)
}
