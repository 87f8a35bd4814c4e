//! Spreads one fan-out over worker processes of a fixed capacity, and times it.
//!
//! ```sh
//! cargo run --release --example fan_out -- http://127.0.0.1:7233 postgres://localhost/graphs
//! ```
//!
//! The program starts copies of itself: one coordinator, which runs the graph, and the workers,
//! which have only the task. `--kill` ends one of them with `SIGKILL` a third of the way in.

use std::{
    collections::HashSet,
    env,
    error::Error,
    future::pending,
    process::Stdio,
    sync::{Arc, Mutex},
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use clap::{Parser, ValueEnum};
use stategraph::{Database, HasContext, prelude::*};
use stategraph_temporal::{RemoteTask, Temporal};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    time::sleep,
};

const SQUARE: RemoteTask<u64, u64> = RemoteTask::new("square");
/// So long a dead process holds up its work.
const PATIENCE: Duration = Duration::from_secs(4);

#[derive(GraphState, Clone, Debug, Default)]
struct Sum {
    count: u64,
    #[reducer(add)]
    total: u64,
}

fn count(sum: &Sum) -> u64 {
    sum.count
}

async fn square(_: &Sum, n: u64, ctx: &Ctx<Temporal>) -> Result<writes!(Sum), NodeError> {
    Ok(Sum::update_only().total(SQUARE.run(ctx, &n).await?))
}

graph! {
    Squares<Sum, Temporal> {
        nodes { square }

        START -> match count { n => square(each 1..=n) };
        square -> END;
    }
}

#[derive(Parser)]
struct Args {
    temporal_url: String,
    database_url: String,
    /// How many tasks to spread. Each waits 50 ms.
    #[arg(long, default_value_t = 10_000)]
    tasks: u64,
    /// The sizes of the fleets to try.
    #[arg(long, value_delimiter = ',', default_value = "1,2,4")]
    workers: Vec<usize>,
    /// How many tasks a worker runs at once.
    #[arg(long, default_value_t = 2)]
    capacity: usize,
    /// The process to kill and replace.
    #[arg(long)]
    kill: Option<Role>,
    #[arg(long, hide = true)]
    role: Option<Role>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Role {
    Coordinator,
    Worker,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let args = Args::parse();
    let temporal = Temporal::connect(&args.temporal_url).await?;
    let temporal = temporal.with_heartbeat_timeout(PATIENCE);
    if let Some(Role::Worker) = args.role {
        let worker = temporal.task_worker().handle(SQUARE, async |n, _| {
            println!("{n}");
            sleep(Duration::from_millis(50)).await;
            Ok(n * n)
        });
        let worker = worker.max_concurrent_tasks(args.capacity);
        return Ok(worker.run_until(pending::<()>()).await?);
    }

    let app = Squares::new()
        .with_checkpointer(Database::open(&args.database_url).await?)
        .with_name("squares")
        .with_lease(PATIENCE)
        .with_context(temporal.clone())
        .with_dispatcher(temporal);
    if let Some(Role::Coordinator) = args.role {
        return Ok(app.worker().run_until(pending::<()>()).await?);
    }
    for &workers in &args.workers {
        try_fleet(&app, &args, workers).await?;
    }
    Ok(())
}

async fn try_fleet(
    app: &App<Squares, HasContext<Temporal>>,
    args: &Args,
    size: usize,
) -> Result<(), Box<dyn Error>> {
    let begun = Begun::default();
    let mut coordinator = begun.start("coordinator")?;
    let mut workers = Vec::new();
    for _ in 0..size {
        workers.push(begun.start("worker")?);
    }

    let start = Instant::now();
    let now = SystemTime::now().duration_since(UNIX_EPOCH)?;
    let thread = app.thread(format!("squares-{}", now.as_micros()));
    let run = thread.invoke(Sum::update().count(args.tasks)).enqueue();
    let run = run.await?;
    if let Some(role) = args.kill {
        while begun.count() < args.tasks / 3 {
            sleep(Duration::from_millis(10)).await;
        }
        let (victim, role) = match role {
            Role::Coordinator => (&mut coordinator, "coordinator"),
            Role::Worker => (workers.first_mut().ok_or("there is no worker")?, "worker"),
        };
        victim.kill().await?;
        *victim = begun.start(role)?;
    }
    let total = run.wait().await?.done()?.total;
    let seconds = start.elapsed().as_secs_f64();

    let expected: u64 = (1..=args.tasks).map(|n| n * n).sum();
    if total != expected {
        return Err(format!("the sum is {total}, and should be {expected}").into());
    }
    println!(
        "{size} workers: the sum is right after {seconds:.1} s, which is {:.0} tasks a second; {} began twice",
        args.tasks as f64 / seconds,
        begun.repeats(),
    );
    Ok(())
}

/// The tasks that the workers have begun, as they print them.
#[derive(Clone, Default)]
struct Begun(Arc<Mutex<Vec<String>>>);

impl Begun {
    fn start(&self, role: &str) -> Result<Child, Box<dyn Error>> {
        let mut child = Command::new(env::current_exe()?)
            .args(env::args_os().skip(1))
            .args(["--role", role])
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let output = child.stdout.take().ok_or("the output is not piped")?;
        let begun = self.clone();
        tokio::spawn(async move {
            let mut lines = BufReader::new(output).lines();
            while let Ok(Some(line)) = lines.next_line().await {
                begun.0.lock().unwrap().push(line);
            }
        });
        Ok(child)
    }

    fn count(&self) -> u64 {
        self.0.lock().unwrap().len() as u64
    }

    fn repeats(&self) -> usize {
        let lines = self.0.lock().unwrap();
        lines.len() - HashSet::<_>::from_iter(lines.iter()).len()
    }
}
