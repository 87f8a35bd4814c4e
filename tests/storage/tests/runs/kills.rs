//! Three worker processes are killed, frozen and shut down at random while they carry out runs with
//! sleeps and deadlines. `STATEGRAPH_RUNS` and `STATEGRAPH_KILLS` raise the counts.

use std::{
    env,
    io::stdin,
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use fastrand::Rng;
use serde_json::Value;
use stategraph::{Database, RunKind, RunStatus, Thread, prelude::*};
use tokio::{
    process::{Child, Command},
    task::{JoinSet, spawn_blocking},
    time::sleep,
};

use super::shop::until;
use crate::{
    format::export,
    rig::{Backend, Site, on_backends},
};

on_backends!(durable => no_run_is_lost_or_applied_twice);

const SITE: &str = "STATEGRAPH_WORKER_SITE";
const LEASE: Duration = Duration::from_millis(300);
const NAP: Duration = Duration::from_millis(40);
const DEADLINE: Duration = Duration::from_millis(150);
const THREADS: usize = 10;
/// So many runs are queued on a thread at once. The last of them asks a question.
const BATCH: usize = 5;

#[derive(GraphState, Clone, Debug, Default)]
struct Ledger {
    #[reducer(append)]
    inputs: Vec<usize>,
    /// For each run, what came of its timer and when its node got past it.
    #[reducer(append)]
    results: Vec<(String, u64)>,
    #[reducer(add)]
    closed: usize,
}

async fn wait(ledger: &Ledger, ctx: &Ctx) -> Result<LedgerUpdate, NodeError> {
    sleep(Duration::from_millis(15)).await;
    let result = if ledger.inputs.len().is_multiple_of(BATCH) {
        ctx.interrupt_timeout(AskText::new("Well?"), DEADLINE)?
            .unwrap_or("timed out".into())
    } else {
        ctx.sleep(NAP)?;
        "slept".into()
    };
    let now_ms = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis() as u64;
    Ok(Ledger::update().results(vec![(result, now_ms)]))
}

async fn close(_: &Ledger) -> LedgerUpdate {
    sleep(Duration::from_millis(15)).await;
    Ledger::update().closed(1)
}

graph! {
    Books<Ledger> {
        nodes { wait, close }
        START -> wait -> close -> END;
    }
}

fn app(database: Database) -> App<Books> {
    let app = Books::new().with_checkpointer(database).with_name("books");
    // These workers die far more often than any node could make them.
    app.with_lease(LEASE).with_max_recoveries(u32::MAX)
}

/// Also the way into a worker process, which works until its input is closed.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_workload_runs_undisturbed() {
    if let Ok(site) = env::var(SITE) {
        let (url, prefix): (String, String) = serde_json::from_str(&site).unwrap();
        let worker = app(Site::new(url, prefix).open().await).worker();
        let closed = spawn_blocking(|| stdin().read_line(&mut String::new()));
        return worker
            .poll_interval(Duration::from_millis(20))
            .run_until(closed)
            .await
            .unwrap();
    }
    let database = Backend::Memory.site().open().await;
    let thread = app(database.clone()).thread("t");
    let client = async {
        let results = drive(thread.clone(), 2 * BATCH, Arc::default()).await;
        check(&database, &thread, &results).await;
    };
    app(database.clone())
        .worker()
        .run_until(client)
        .await
        .unwrap();
}

fn start_worker(site: &Site) -> Child {
    Command::new(env::current_exe().unwrap())
        .args([
            "--exact",
            "runs::kills::the_workload_runs_undisturbed",
            "--nocapture",
        ])
        .env(
            SITE,
            serde_json::to_string(&(&site.url, &site.prefix)).unwrap(),
        )
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap()
}

async fn signal(worker: &Child, name: &str) {
    let kill = format!("kill -{name} {}", worker.id().unwrap());
    assert!(
        Command::new("sh")
            .args(["-c", &kill])
            .status()
            .await
            .unwrap()
            .success()
    );
}

/// Queues `runs` runs, each twice, and answers the questions at about their deadlines. Returns what
/// each run's result must be, by what this client was told.
async fn drive(
    thread: Thread<Books>,
    runs: usize,
    progress: Arc<AtomicUsize>,
) -> Vec<&'static str> {
    let mut rng = Rng::with_seed(thread.id().bytes().map(u64::from).sum());
    let mut results = Vec::new();
    while results.len() < runs {
        let mut batch = Vec::new();
        for number in results.len()..results.len() + BATCH {
            let call = || {
                thread
                    .invoke(Ledger::update().inputs(vec![number]))
                    .call_id(number.to_string())
            };
            call().enqueue().await.unwrap();
            batch.push(call().enqueue().await.unwrap());
        }
        let asking = batch.pop().unwrap();
        for run in batch {
            results.push("slept");
            assert_eq!(
                run.wait().await.unwrap().done().unwrap().closed,
                results.len()
            );
            progress.fetch_add(1, SeqCst);
        }
        // A worker that recovers the run after its deadline gets to the end at once.
        let mut result = "timed out";
        if let Some(pause) = asking.wait().await.unwrap().paused() {
            let deadline = pause.questions()[0].deadline().unwrap();
            let time_left = deadline
                .duration_since(SystemTime::now())
                .unwrap_or_default();
            sleep(time_left.saturating_sub(Duration::from_millis(rng.u64(..12)))).await;
            let answer = thread.answer(
                pause
                    .question::<AskText>()
                    .unwrap()
                    .answer("answered".into()),
            );
            match async { answer.enqueue().await?.wait().await }.await {
                Ok(_) => result = "answered",
                Err(error) => assert_eq!(error.kind(), ErrorKind::UnknownQuestion, "{error}"),
            }
        }
        results.push(result);
        progress.fetch_add(1, SeqCst);
    }
    results
}

async fn check(database: &Database, thread: &Thread<Books>, expected: &[&str]) {
    until(async || {
        let is_done = thread.status().await.unwrap() == Some(Status::Done);
        is_done
            && thread
                .runs()
                .await
                .unwrap()
                .iter()
                .all(|run| run.status().has_ended())
    })
    .await;
    let state = thread.state().await.unwrap();
    let ledger = state.values();
    assert!(
        ledger.inputs.iter().copied().eq(0..expected.len()),
        "{:?}",
        ledger.inputs
    );
    assert!(
        ledger.results.iter().map(|(result, _)| result).eq(expected),
        "{ledger:?} {expected:?}"
    );
    assert_eq!(ledger.closed, expected.len());
    let mut runs = thread.runs().await.unwrap();
    runs.retain(|run| run.kind() == RunKind::Input);
    assert_eq!(runs.len(), expected.len());
    assert!(
        runs.iter()
            .all(|run| matches!(run.status(), RunStatus::Done | RunStatus::Paused))
    );

    // The log has each run's one timer, and one end of it: the clock's, or an answer.
    let file = export(database.clone(), thread.id()).await.unwrap();
    let facts = file
        .lines()
        .map(|line| line.parse::<Value>().unwrap()["note"]["fact"].take());
    let facts: Vec<_> = facts.collect();
    let timers: Vec<_> = facts.iter().filter_map(|fact| fact.get("timer")).collect();
    assert_eq!(timers.len(), expected.len());
    for (timer, (result, passed_ms)) in timers.iter().zip(&ledger.results) {
        let count = |name: &str| {
            facts
                .iter()
                .filter(|fact| fact[name]["id"] == timer["id"])
                .count()
        };
        if result == "answered" {
            assert_eq!((count("fired"), count("answered")), (0, 1));
        } else {
            assert_eq!((count("fired"), count("answered")), (1, 0));
            assert!(
                *passed_ms >= timer["due_ms"].as_u64().unwrap(),
                "{timer} fired early"
            );
        }
    }
}

async fn no_run_is_lost_or_applied_twice(backend: Backend) {
    let count = |name, default| env::var(name).map_or(default, |count| count.parse().unwrap());
    let runs: usize = count("STATEGRAPH_RUNS", 100);
    let upsets: usize = count("STATEGRAPH_KILLS", 16);
    let site = backend.site();
    let mut workers: Vec<_> = (0..3).map(|_| start_worker(&site)).collect();
    let database = site.open().await;
    let app = app(database.clone());
    let progress = Arc::new(AtomicUsize::new(0));
    let mut clients = JoinSet::new();
    for number in 0..THREADS {
        let thread = app.thread(format!("t{number}"));
        let progress = progress.clone();
        clients.spawn(async move {
            (
                drive(thread.clone(), runs / THREADS, progress).await,
                thread,
            )
        });
    }

    // The upsets are spread over the runs, so that each meets some under way.
    let mut rng = Rng::with_seed(17);
    let mut counts = [0; 3];
    for upset in 0..upsets {
        until(async || progress.load(SeqCst) >= upset * runs / (upsets + 4)).await;
        sleep(Duration::from_millis(rng.u64(..30))).await;
        let worker = &mut workers[rng.usize(..3)];
        assert_eq!(worker.try_wait().unwrap(), None, "a worker ended by itself");
        let kind = rng.usize(..5).saturating_sub(2);
        counts[kind] += 1;
        match kind {
            0 => worker.kill().await.unwrap(),
            1 => {
                signal(worker, "STOP").await;
                sleep(LEASE + Duration::from_millis(rng.u64(..200))).await;
                signal(worker, "CONT").await;
                continue;
            }
            _ => {
                worker.stdin = None;
                assert!(worker.wait().await.unwrap().success());
            }
        }
        *worker = start_worker(&site);
    }

    let mut answered = 0;
    for (results, thread) in clients.join_all().await {
        check(&database, &thread, &results).await;
        answered += results
            .iter()
            .filter(|result| **result == "answered")
            .count();
    }
    let [killed, frozen, shut_down] = counts;
    println!(
        "{backend:?}: {runs} runs; {killed} kills, {frozen} freezes and {shut_down} shutdowns; \
         {answered} of {} answers beat their deadlines",
        runs / BATCH
    );
}
