//! The graph and the remote task that the tests and their worker processes share.
//!
//! A node prints a line when it begins. It then does what its thread's last input says.

use std::{
    env,
    path::Path,
    sync::{Arc, LazyLock},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use stategraph::{
    Database, HasContext,
    checkpoint::Checkpointer,
    encryption::{Encrypted, Key},
    prelude::*,
    store::Store,
};
use stategraph_temporal::{RemoteTask, TaskInfo, Temporal};
use tokio::time::sleep;

/// Both the lease and the heartbeat timeout.
pub const PATIENCE: Duration = Duration::from_secs(3);

/// In a worker process: the name of its test's app, queue and folder.
pub static FLEET: LazyLock<String> = LazyLock::new(|| env::var("FLEET").unwrap_or_default());

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Order {
    #[default]
    Nothing,
    /// Waits in the node until the test opens the gate.
    Hold,
    Emit(u32),
    Sleep(Duration),
    Ask(Duration),
    /// One remote task for each number.
    Squares(u64),
    /// These remote tasks, one after the other.
    Remote(Vec<Job>),
    /// A remote task on a queue that has no worker.
    Stray,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Job {
    Square(u64),
    Echo(String),
    /// Answers with the id of its task.
    Identify,
    FailBefore {
        attempt: u32,
        error: String,
    },
    Panic(String),
    Hold,
    Measure(Option<f64>),
}

#[derive(GraphState, Clone, Debug, Default)]
pub struct Desk {
    pub order: Order,
    #[reducer(append)]
    pub inputs: Vec<String>,
    #[reducer(append)]
    pub results: Vec<String>,
    #[reducer(add)]
    pub sum: u64,
    #[reducer(add)]
    pub filed: u32,
}

pub fn job() -> RemoteTask<Job, String> {
    RemoteTask::new("job").queue(&FLEET).max_attempts(3)
}

pub async fn do_job(job: Job, task: TaskInfo) -> Result<String, NodeError> {
    println!("job {}", task.id());
    match job {
        Job::Square(n) => {
            sleep(Duration::from_millis(20)).await;
            Ok((n * n).to_string())
        }
        Job::Echo(text) => Ok(text),
        Job::Identify => Ok(task.id().to_owned()),
        Job::FailBefore { attempt, error } if task.attempt() < attempt => Err(error.into()),
        Job::FailBefore { .. } => Ok(format!("attempt {}", task.attempt())),
        Job::Measure(length) => Ok(format!("{length:?}")),
        Job::Panic(text) => panic!("{text}"),
        Job::Hold => {
            until_gate_opens().await;
            Ok("held".into())
        }
    }
}

pub async fn until_gate_opens() {
    while !Path::new("gate").exists() {
        sleep(Duration::from_millis(20)).await;
    }
}

async fn work(desk: &Desk, ctx: &Ctx<Temporal>) -> Result<DeskUpdate, NodeError> {
    println!("work");
    let mut results = Vec::new();
    match &desk.order {
        Order::Nothing | Order::Squares(_) => {}
        Order::Hold => until_gate_opens().await,
        Order::Emit(count) => {
            for number in 0..*count {
                ctx.emit(number).await;
            }
        }
        Order::Sleep(time) => ctx.sleep(*time)?,
        Order::Ask(time) => {
            let answer = ctx.interrupt_timeout(AskText::new("Who?"), *time)?;
            results.push(answer.unwrap_or("nobody".into()));
        }
        Order::Remote(jobs) => {
            for input in jobs {
                results.push(job().run(ctx, input).await?);
            }
            println!("gathered");
            until_gate_opens().await;
        }
        Order::Stray => {
            let stray = job().queue("unserved").max_wait(Duration::from_secs(1));
            stray.run(ctx, &Job::Identify).await?;
        }
    }
    println!("worked");
    Ok(Desk::update().results(results))
}

fn width(desk: &Desk) -> Option<u64> {
    match desk.order {
        Order::Squares(width) => Some(width),
        _ => None,
    }
}

async fn square(_: &Desk, n: u64, ctx: &Ctx<Temporal>) -> Result<writes!(Desk), NodeError> {
    let square = job().run(ctx, &Job::Square(n)).await?;
    Ok(Desk::update_only().sum(square.parse::<u64>()?))
}

fn file(_: &Desk) -> DeskUpdate {
    println!("file");
    Desk::update().filed(1)
}

graph! {
    pub Office<Desk, Temporal> {
        nodes { work, square, file }

        START -> work -> match width { Some(n) => square(each 1..=n), None => file };
        square -> file -> END;
    }
}

pub type OfficeApp = App<Office, HasContext<Temporal>>;

pub trait Backend: Checkpointer + Store {}

impl<T: Checkpointer + Store> Backend for T {}

pub async fn database(is_encrypted: bool) -> Arc<dyn Backend> {
    let url = env::var("STATEGRAPH_POSTGRES_URL").expect("run this through .ci/temporal");
    let database = Database::open(&url).await.unwrap();
    if is_encrypted {
        let key: Key = "07".repeat(32).parse().unwrap();
        return Arc::new(Encrypted::new(database, key));
    }
    Arc::new(database)
}

pub async fn connect(url: &str) -> Temporal {
    let temporal = Temporal::connect(url).await.unwrap();
    temporal.with_heartbeat_timeout(PATIENCE)
}

/// The app without its dispatcher.
pub fn office(name: &str, database: impl Checkpointer, temporal: &Temporal) -> OfficeApp {
    Office::new()
        .with_checkpointer(database)
        .with_name(name)
        .with_lease(PATIENCE)
        .with_context(temporal.clone())
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/temporal.md")]
struct Manual;
