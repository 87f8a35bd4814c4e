//! The graph that the tests of runs share, and a place to run it in.

use std::{
    fmt::Debug,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use stategraph::{
    Database, Error, HasContext, QueuedRun, RunStatus, Thread, Worker, checkpoint::Checkpointer,
    prelude::*, testing::TestClock,
};
use tokio::{
    sync::{Semaphore, oneshot},
    task::JoinHandle,
    time::sleep,
};

use crate::rig::{Backend, Site};

pub const HOUR: Duration = Duration::from_hours(1);

#[derive(GraphState, Clone, Debug, Default)]
pub struct Order {
    #[reducer(append)]
    pub log: Vec<String>,
    /// What `work` does. Each input sets it anew.
    pub job: String,
}

/// Lets a test see and hold up the tasks of the job `hang`.
#[derive(Clone)]
pub struct Gate {
    begun: Arc<AtomicUsize>,
    waiting: Arc<AtomicUsize>,
    passes: Arc<Semaphore>,
}

impl Gate {
    fn new() -> Self {
        Self {
            begun: Arc::default(),
            waiting: Arc::default(),
            passes: Arc::new(Semaphore::new(0)),
        }
    }

    async fn wait(&self) {
        struct Waiting<'a>(&'a AtomicUsize);

        impl Drop for Waiting<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, SeqCst);
            }
        }

        self.waiting.fetch_add(1, SeqCst);
        let _waiting = Waiting(&self.waiting);
        self.begun.fetch_add(1, SeqCst);
        self.passes.acquire().await.unwrap().forget();
    }

    pub fn let_pass(&self, tasks: usize) {
        self.passes.add_permits(tasks);
    }

    pub fn waiting(&self) -> usize {
        self.waiting.load(SeqCst)
    }

    /// Waits until so many tasks have come to the gate, in all.
    pub async fn until_begun(&self, tasks: usize) {
        until(async || self.begun.load(SeqCst) >= tasks).await;
    }
}

async fn work(order: &Order, ctx: &Ctx<Gate>) -> Result<OrderUpdate, NodeError> {
    let mut note = None;
    match order.job.as_str() {
        "hang" => ctx.context().wait().await,
        "sleep" => ctx.sleep(HOUR)?,
        "ask" => {
            let answer = ctx.interrupt_timeout(AskText::new("Which?"), HOUR)?;
            note = Some(answer.unwrap_or_else(|| "no answer".into()));
        }
        "emit" => {
            ctx.emit("before").await;
            ctx.context().wait().await;
            for number in 0..3 {
                ctx.emit(number).await;
            }
        }
        "fail" => return Err("out of stock".into()),
        _ => {}
    }
    note = note.or_else(|| Some(ctx.metadata().get("user")?.as_str()?.to_owned()));
    Ok(Order::update().log(Vec::from_iter(note)))
}

fn ship(_: &Order) -> OrderUpdate {
    Order::update().log("shipped")
}

graph! {
    pub Shop<Order, Gate> {
        nodes { work, ship }
        START -> work -> ship -> END;
    }
}

pub type ShopApp = App<Shop, HasContext<Gate>>;
pub type ShopThread = Thread<Shop, HasContext<Gate>>;

/// Input that logs `name`, and has `work` do `job`.
pub fn order(name: &str, job: &str) -> OrderUpdate {
    Order::update().log(name).job(job)
}

/// An empty database, with a clock and a gate for the apps on it.
pub struct Place {
    pub site: Site,
    pub database: Database,
    pub clock: TestClock,
    pub gate: Gate,
}

impl Place {
    pub async fn new(backend: Backend) -> Self {
        Self::at(backend.site()).await
    }

    pub async fn at(site: Site) -> Self {
        Self {
            database: site.open().await,
            site,
            clock: TestClock::new(),
            gate: Gate::new(),
        }
    }

    /// Each app has a cache of its own, as another process would.
    pub fn app(&self) -> ShopApp {
        self.app_on(self.database.clone())
    }

    pub fn app_on(&self, checkpointer: impl Checkpointer) -> ShopApp {
        let app = Shop::new().with_checkpointer(checkpointer);
        app.with_clock(&self.clock).with_context(self.gate.clone())
    }

    pub fn thread(&self, id: &str) -> ShopThread {
        self.app().thread(id)
    }

    pub fn worker(&self) -> Working {
        Working::start(self.app().worker())
    }
}

/// A worker that runs until this is dropped.
pub struct Working {
    stop: oneshot::Sender<()>,
    task: JoinHandle<Result<(), Error>>,
}

impl Working {
    pub fn start(worker: Worker) -> Self {
        let (stop, stopped) = oneshot::channel();
        let worker = worker.poll_interval(Duration::from_millis(20));
        let task = tokio::spawn(worker.run_until(stopped));
        Self { stop, task }
    }

    pub async fn shut_down(self) {
        drop(self.stop);
        self.task.await.unwrap().unwrap();
    }

    pub async fn drop_its_future(self) {
        self.task.abort();
        self.task.await.unwrap_err();
    }
}

pub async fn enqueue(thread: &ShopThread, name: &str, job: &str) -> QueuedRun<Shop> {
    thread.invoke(order(name, job)).enqueue().await.unwrap()
}

pub async fn log(thread: &ShopThread) -> String {
    thread.state().await.unwrap().values().log.join(" ")
}

/// The log that the run finished with.
pub async fn finished(run: &QueuedRun<Shop>) -> String {
    run.wait().await.unwrap().done().unwrap().log.join(" ")
}

pub async fn until_status(run: &QueuedRun<Shop>, status: RunStatus) {
    until(async || run.status().await.is_ok_and(|now| now == status)).await;
}

/// The limit only keeps a failure from hanging the tests.
pub async fn until(mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..12_000 {
        if holds().await {
            return;
        }
        sleep(Duration::from_millis(5)).await;
    }
    panic!("it never came to pass");
}

/// Returns once the worker has done all that was due before, by having it carry out a later run.
pub async fn catch_up(app: &ShopApp) {
    let thread = app.thread("later");
    for _ in 0..2 {
        finished(&enqueue(&thread, "x", "").await).await;
    }
    thread.delete().await.unwrap();
}

#[track_caller]
pub fn fails<T: Debug>(result: Result<T, Error>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "{error:?}"
    );
}
