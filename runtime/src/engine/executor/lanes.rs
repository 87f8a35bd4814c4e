//! Spreads the tasks of a step over the runtime's threads.
//!
//! A lane is a spawned future that takes tasks from a shared queue. A step begins with one lane for
//! each of the runtime's threads, and gets one for each task only once a task waits or blocks. On a
//! thread or in a streamed run, each task has its own lane from the start, so that its result is
//! stored or reported at once.
//!
//! Spawning every task would be simpler. But a spawn costs more than a small node, and without
//! lanes the benchmark's fan-out falls behind cognis-graph's. `docs/performance.md` has the
//! figures.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::{
    runtime::Handle,
    sync::Notify,
    task::{JoinError, JoinSet, yield_now},
    time::sleep,
};

use super::{attempt::Halt, output::TaskOutput, task::TaskSetting, yield_timer::YieldTimer};
use crate::{
    engine::{
        call::nesting,
        event::{Meter, sink::Emitter},
        graph::targets::Task,
    },
    error::{Error, ErrorKind},
    state::GraphState,
    util::spans::spawn,
};

/// A task under `block_in_place` waits without returning `Pending`. So if no task is taken from the
/// queue for this long, the lanes count as blocked.
const STALL: Duration = Duration::from_millis(2);

/// Each item has the index of its task in the step.
type Indexed<T> = Vec<(usize, T)>;

/// The tasks that one lane ran.
pub(super) struct LaneResults<S: GraphState> {
    pub(super) finished: Indexed<TaskOutput<S>>,
    pub(super) halted: Indexed<Halt>,
}

/// The lanes of one step. Dropping this stops their tasks.
pub(super) struct Lanes<S: GraphState> {
    queue: Arc<TaskQueue>,
    running: JoinSet<LaneResults<S>>,
    /// How many lanes were spawned in all. There is no use in more than there are tasks.
    opened: usize,
}

struct TaskQueue {
    tasks: Indexed<Task>,
    /// The place of the next task to take. It may count past the end.
    taken: AtomicUsize,
    /// Whether a lane ends after one task, so that its result is stored or reported at once.
    one_task_each: bool,
    /// Whether every task is to get a lane of its own.
    is_wide: AtomicBool,
    /// Wakes [`Lanes::advance`] when a lane has set `is_wide`.
    on_widen: Notify,
}

impl<S: GraphState> Lanes<S> {
    pub(super) fn new(tasks: Indexed<Task>, one_task_each: bool) -> Self {
        let queue = TaskQueue {
            tasks,
            taken: AtomicUsize::new(0),
            one_task_each,
            is_wide: AtomicBool::new(one_task_each),
            on_widen: Notify::new(),
        };
        Self {
            queue: Arc::new(queue),
            running: JoinSet::new(),
            opened: 0,
        }
    }

    /// Opens lanes up to `limit`, and returns once some have ended or more are wanted.
    pub(super) async fn advance<C: Send + Sync + 'static>(
        &mut self,
        limit: usize,
        new_setting: impl Fn() -> TaskSetting<S, C>,
    ) -> Result<Vec<LaneResults<S>>, Error> {
        let queue = &self.queue;
        let total = queue.tasks.len();
        let (width, tasks_per_lane) = if queue.is_wide.load(Relaxed) {
            (limit, 1)
        } else {
            let threads = Handle::current().metrics().num_workers();
            (threads.min(limit), total.div_ceil(threads))
        };
        while self.running.len() < width && self.opened.max(queue.taken.load(Relaxed)) < total {
            let lane = run_lane(queue.clone(), new_setting(), tasks_per_lane);
            // A graph without a stream feeds that of the node which called it.
            let lane = Emitter::scope(Emitter::current(), lane);
            spawn!(self.running, nesting::inherit(Meter::inherit(lane)));
            self.opened += 1;
        }

        let taken_before = queue.taken.load(Relaxed);
        let can_widen = width < limit.min(total);
        let mut joined = tokio::select! {
            biased;
            joined = self.running.join_next() => joined,
            () = queue.on_widen.notified() => None,
            () = async { sleep(STALL).await }, if can_widen => None,
        };
        if joined.is_none() && queue.taken.load(Relaxed) == taken_before {
            queue.is_wide.store(true, Relaxed);
        }

        let mut ended = Vec::new();
        while let Some(lane) = joined {
            ended.push(lane.map_err(lost)?);
            joined = self.running.try_join_next();
        }
        Ok(ended)
    }

    /// Whether all lanes have ended. Until then one may still share the state, which would make the
    /// step's writes copy it.
    pub(super) fn are_closed(&self) -> bool {
        self.running.is_empty()
    }
}

impl<S: GraphState> Drop for Lanes<S> {
    /// The `JoinSet` aborts the lanes, but an abort reaches a lane only when it yields. Emptying
    /// the queue keeps a lane from starting more tasks until then.
    fn drop(&mut self) {
        self.queue.taken.store(self.queue.tasks.len(), Relaxed);
    }
}

async fn run_lane<S: GraphState, C: Send + Sync + 'static>(
    queue: Arc<TaskQueue>,
    mut setting: TaskSetting<S, C>,
    expected_tasks: usize,
) -> LaneResults<S> {
    let mut finished = Vec::with_capacity(expected_tasks);
    let mut halted = Vec::new();
    let mut timer = YieldTimer::default();
    let call = setting.ctx.task.scope.call.clone();
    let mut runner = setting.runner();
    while let Some((index, task)) = queue.tasks.get(queue.taken.fetch_add(1, Relaxed)) {
        // The output is written in its final place, and removed again if the task halts.
        let (_, output) = finished.push_mut((*index, TaskOutput::new(task.node, S::update())));
        let ended = {
            let mut run = pin!(runner.run(*index, task, output));
            let run = poll_fn(|cx| {
                let poll = run.as_mut().poll(cx);
                // The tasks in the queue must not wait for this one, which may be waiting for them.
                if poll.is_pending() && !queue.is_wide.load(Relaxed) {
                    queue.is_wide.store(true, Relaxed);
                    queue.on_widen.notify_one();
                }
                poll
            });
            match call.unless_lost(run).await {
                Ok(ended) => ended,
                Err(lost) => Err(lost.into()),
            }
        };
        if let Err(halt) = ended {
            finished.pop();
            halted.push((*index, halt));
        }
        if queue.one_task_each || call.check().is_err() {
            break;
        }
        if timer.should_yield() {
            yield_now().await;
        }
    }
    LaneResults { finished, halted }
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
