//! Spreads the tasks of a step over the runtime's threads.
//!
//! A lane is a spawned future that takes tasks from a shared queue. A step begins with one lane for
//! each of the runtime's threads, and gets one for each task only once a task waits or blocks.
//!
//! On a thread, each task has its own lane from the start, so that its result is stored at once. The
//! same holds for a small step of a streamed run. In a large one, a lane wakes the step and yields
//! after each task, because its next task may leave the runtime no thread to fetch the result with.
//!
//! Spawning every task would be simpler. But a spawn costs more than a small node, and without
//! lanes the benchmark's fan-out falls behind cognis-graph's. `docs/architecture.md` has the
//! figures.

use std::{
    future::poll_fn,
    mem,
    pin::pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use tokio::{
    runtime::Handle,
    sync::Notify,
    task::{JoinError, JoinSet, yield_now},
    time::sleep,
};

use super::{attempt::Halt, output::TaskOutput, task::TaskSetting, yield_timer::YieldTimer};
use crate::{
    engine::{call::inherit, graph::targets::Task},
    error::{Error, ErrorKind},
    state::GraphState,
    util::{
        future::{BoxFuture, yield_once},
        spans::spawn,
        sync::lock,
    },
};

/// A task under `block_in_place` waits without returning `Pending`. So if no task is taken from the
/// queue for this long, the lanes count as blocked.
const STALL: Duration = Duration::from_millis(2);

/// The most tasks of a small step. They all start without the run being polled again, which a
/// stream's reader may put off.
const SMALL_STEP: usize = 64;

/// A lane that has been ready for longer lets the step fetch results before it begins a task.
const PATIENCE: Duration = Duration::from_millis(1);

/// Who waits for the results of single tasks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AwaitedBy {
    Nobody,
    Stream,
    Thread,
}

/// Each item has the index of its task in the step.
type Indexed<T> = Vec<(usize, T)>;

/// How tasks have ended, for the step to fetch.
pub(super) struct LaneResults<S: GraphState> {
    pub(super) finished: Indexed<TaskOutput<S>>,
    pub(super) halted: Indexed<Halt>,
}

impl<S: GraphState> Default for LaneResults<S> {
    fn default() -> Self {
        Self {
            finished: Vec::new(),
            halted: Vec::new(),
        }
    }
}

impl<S: GraphState> LaneResults<S> {
    fn move_to(&mut self, shared: &Mutex<Self>) {
        let mut shared = lock(shared);
        if shared.finished.is_empty() {
            mem::swap(&mut shared.finished, &mut self.finished);
        }
        shared.finished.append(&mut self.finished);
        shared.halted.append(&mut self.halted);
    }
}

/// Makes a lane that takes at most so many tasks from the queue.
pub(super) type NewLane<'a> = dyn Fn(Arc<TaskQueue>, usize) -> BoxFuture<'static, ()> + Sync + 'a;

/// The lanes of one step. Dropping this stops their tasks.
pub(super) struct Lanes {
    queue: Arc<TaskQueue>,
    running: JoinSet<()>,
    /// How many lanes were spawned in all. There is no use in more than there are tasks.
    opened: usize,
}

pub(super) struct TaskQueue {
    tasks: Indexed<Task>,
    /// The place of the next task to take. It may count past the end.
    taken: AtomicUsize,
    awaited_by: AwaitedBy,
    opened_at: Instant,
    /// Whether every task is to get a lane of its own.
    is_wide: AtomicBool,
    /// Wakes [`Lanes::advance`] when a lane has set `is_wide` or left a result that is awaited.
    on_news: Notify,
}

impl TaskQueue {
    /// Whether each result is to be stored or reported.
    fn awaits_each(&self) -> bool {
        self.awaited_by != AwaitedBy::Nobody
    }

    /// Tokio runs dozens of a thread's own tasks before one that was woken from elsewhere, as the
    /// step is after a commit. Behind lanes that compute, it would store and report nothing for long.
    /// So they all stand back for it, and again each time that one of them has had the thread.
    async fn give_way(&self, ready_at: &mut Instant) {
        while ready_at.elapsed() > PATIENCE {
            let taken_before = self.taken.load(Relaxed);
            *ready_at = Instant::now();
            yield_now().await;
            if self.taken.load(Relaxed) == taken_before {
                return;
            }
        }
    }

    fn widen(&self) {
        if !self.is_wide.load(Relaxed) {
            self.is_wide.store(true, Relaxed);
            self.on_news.notify_one();
        }
    }
}

impl Lanes {
    /// Lanes for those of the step's `tasks` whose indexes are `due`.
    pub(super) fn new(tasks: &[Task], due: &[usize], awaited_by: AwaitedBy) -> Self {
        let is_wide = match awaited_by {
            AwaitedBy::Nobody => false,
            AwaitedBy::Stream => due.len() <= SMALL_STEP,
            AwaitedBy::Thread => true,
        };
        let tasks = due.iter().map(|&index| (index, tasks[index].clone()));
        let queue = TaskQueue {
            tasks: tasks.collect(),
            taken: AtomicUsize::new(0),
            awaited_by,
            opened_at: Instant::now(),
            is_wide: AtomicBool::new(is_wide),
            on_news: Notify::new(),
        };
        Self {
            queue: Arc::new(queue),
            running: JoinSet::new(),
            opened: 0,
        }
    }

    /// Opens lanes up to `limit`, and returns once there may be results or more lanes are wanted.
    pub(super) fn advance<'a>(
        &'a mut self,
        limit: usize,
        new_lane: &'a NewLane<'a>,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            let queue = &self.queue;
            let total = queue.tasks.len();
            let width = if queue.is_wide.load(Relaxed) {
                limit
            } else {
                Handle::current().metrics().num_workers().min(limit)
            };
            // Between them, lanes leave no more results unreported than as many tasks at once would.
            let at_once = if queue.awaits_each() {
                limit.min(total)
            } else {
                total
            };
            let share = at_once.div_ceil(width);
            while self.running.len() < width && self.opened.max(queue.taken.load(Relaxed)) < total {
                // A graph without a stream feeds that of the node which called it.
                let lane = inherit(new_lane(queue.clone(), share));
                spawn!(self.running, lane);
                self.opened += 1;
            }

            let taken_before = queue.taken.load(Relaxed);
            let can_widen = width < limit.min(total);
            let mut joined = tokio::select! {
                biased;
                joined = self.running.join_next() => joined,
                () = queue.on_news.notified() => None,
                () = async { sleep(STALL).await }, if can_widen => {
                    if queue.taken.load(Relaxed) == taken_before {
                        queue.widen();
                    }
                    None
                }
            };
            while let Some(lane) = joined {
                lane.map_err(lost)?;
                joined = self.running.try_join_next();
            }
            Ok(())
        })
    }

    /// Whether all lanes have ended. Until then one may still share the state, which would make the
    /// step's writes copy it.
    pub(super) fn are_closed(&self) -> bool {
        self.running.is_empty()
    }
}

impl Drop for Lanes {
    /// The `JoinSet` aborts the lanes, but an abort reaches a lane only when it yields. Emptying
    /// the queue keeps a lane from starting more tasks until then.
    fn drop(&mut self) {
        self.queue.taken.store(self.queue.tasks.len(), Relaxed);
    }
}

pub(super) async fn run_lane<S: GraphState, C: Send + Sync + 'static>(
    queue: Arc<TaskQueue>,
    share: usize,
    mut setting: TaskSetting<S, C>,
    shared: Arc<Mutex<LaneResults<S>>>,
) {
    let mut results = LaneResults::default();
    if !queue.awaits_each() {
        results.finished.reserve_exact(share);
    }
    let mut timer = YieldTimer::default();
    let call = setting.ctx.task.scope.call.clone();
    let mut runner = setting.runner();
    let mut ready_at = queue.opened_at;
    for _ in 0..share {
        if queue.awaits_each() {
            queue.give_way(&mut ready_at).await;
        }
        let Some((index, task)) = queue.tasks.get(queue.taken.fetch_add(1, Relaxed)) else {
            break;
        };
        // The output is written in its final place, and removed again if the task halts.
        let (_, output) = results
            .finished
            .push_mut((*index, TaskOutput::new(task.node, S::update())));
        let ended = {
            let mut run = pin!(runner.run(*index, task, output));
            let run = poll_fn(|cx| {
                let poll = run.as_mut().poll(cx);
                // The tasks in the queue must not wait for this one, which may be waiting for them.
                if poll.is_pending() {
                    queue.widen();
                }
                poll
            });
            match call.unless_lost(run).await {
                Ok(ended) => ended,
                Err(lost) => Err(lost.into()),
            }
        };
        if let Err(halt) = ended {
            results.finished.pop();
            results.halted.push((*index, halt));
        }
        if queue.awaits_each() {
            results.move_to(&shared);
            // A wide step fetches results only when a lane ends.
            if queue.is_wide.load(Relaxed) {
                return;
            }
            queue.on_news.notify_one();
            yield_once().await;
        } else if timer.should_yield() {
            yield_now().await;
        }
        if call.check().is_err() {
            break;
        }
    }
    results.move_to(&shared);
}

/// A node's panic is caught inside its task. So a lane is lost only to a panic in a destructor, or
/// to the runtime shutting down.
fn lost(error: JoinError) -> Error {
    let kind = if error.is_panic() {
        ErrorKind::Panic
    } else {
        ErrorKind::Cancelled
    };
    Error::new(kind, "a task was lost").caused_by(error)
}
