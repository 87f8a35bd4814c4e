//! Carrying out remote tasks.

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use serde::{Serialize, de::DeserializeOwned};
use stategraph::NodeError;
use temporalio_sdk::runtime::PollerBehavior;
use tokio::{task::JoinSet, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    activity::{Handler, Handlers, Queue, TaskInfo},
    payload::{decode, encode},
    task::{RemoteTask, Spec},
};
use crate::{
    Temporal,
    error::{Error, ErrorKind},
    names, polling,
};

/// How long the workers have to report the attempts that a shutdown has dropped.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

/// Carries out [remote tasks](RemoteTask). It comes from [`Temporal::task_worker`].
///
/// ```no_run
/// use stategraph_temporal::{RemoteTask, Temporal};
///
/// const SQUARE: RemoteTask<u64, u64> = RemoteTask::new("square");
///
/// # async fn serve(temporal: Temporal) -> Result<(), stategraph_temporal::Error> {
/// let worker = temporal.task_worker().handle(SQUARE, async |n, _| Ok(n * n));
/// worker.max_concurrent_tasks(8).run_until(std::future::pending::<()>()).await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use = "a worker does nothing until `run_until` is awaited"]
pub struct TaskWorker {
    temporal: Temporal,
    tasks: Vec<(Spec, Arc<Handler>)>,
    max_concurrent: usize,
    grace: Duration,
}

impl Temporal {
    /// A worker that has no tasks yet.
    pub fn task_worker(&self) -> TaskWorker {
        TaskWorker {
            temporal: self.clone(),
            tasks: Vec::new(),
            max_concurrent: 64,
            grace: Duration::from_secs(20),
        }
    }
}

impl TaskWorker {
    /// Serves the task's queue, and has `handler` make each attempt at the task.
    ///
    /// An error or a panic uses up one attempt. For a failure that is not worth another, put a
    /// `Result` in the task's output. A handler that outlasts its attempt is dropped.
    pub fn handle<Input, Output, F>(
        mut self,
        task: RemoteTask<Input, Output>,
        handler: impl Fn(Input, TaskInfo) -> F + Send + Sync + 'static,
    ) -> Self
    where
        Input: DeserializeOwned,
        Output: Serialize,
        F: Future<Output = Result<Output, NodeError>> + Send + 'static,
    {
        let erased: Arc<Handler> = Arc::new(move |json, info| {
            let working = decode("its input", &json).map(|input| handler(input, info));
            Box::pin(async {
                match working?.await {
                    Ok(output) => encode("its result", &output),
                    Err(error) => Err(Error::new(ErrorKind::TaskFailed, format!("{error:#}"))),
                }
            })
        });
        self.tasks.push((task.spec, erased));
        self
    }

    /// Runs at most this many tasks of each queue at a time: 64 by default, and at least one.
    pub fn max_concurrent_tasks(mut self, tasks: usize) -> Self {
        self.max_concurrent = tasks.max(1);
        self
    }

    /// How long running tasks have to finish after the shutdown begins: 20 seconds by default. They
    /// are then dropped, which uses up an attempt.
    pub fn shutdown_grace(mut self, time: Duration) -> Self {
        self.grace = time;
        self
    }

    /// Works until `shutdown` ends, lets the running tasks finish, and returns. It outlasts a
    /// Temporal that is down. If this future is dropped, so are the tasks.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidSetting`] if it has no task, or one twice.
    pub async fn run_until(self, shutdown: impl IntoFuture) -> Result<(), Error> {
        let stop = CancellationToken::new();
        let abort = CancellationToken::new();
        let abort_on_drop = abort.clone().drop_guard();
        let running = TaskTracker::new();
        let mut pollers = JoinSet::new();
        for (queue, handlers) in self.handlers_by_queue()? {
            let mut options = polling::options(names::task_queue(queue), self.max_concurrent);
            // Each open poll of a worker that freezes would use up one of a task's attempts.
            options.activity_task_poller_behavior = Some(PollerBehavior::SimpleMaximum(1));
            options.register_activities(Queue {
                handlers,
                payloads: self.temporal.payloads.clone(),
                abort: abort.clone(),
                running: running.clone(),
            });
            let address = self.temporal.address.clone();
            pollers.spawn(polling::poll_until(
                address,
                options,
                stop.clone().cancelled_owned(),
            ));
        }
        shutdown.await;
        stop.cancel();
        running.close();
        _ = timeout(self.grace, running.wait()).await;
        drop(abort_on_drop);
        _ = timeout(DRAIN_TIMEOUT, pollers.join_all()).await;
        Ok(())
    }

    fn handlers_by_queue(&self) -> Result<BTreeMap<&'static str, Handlers>, Error> {
        if self.tasks.is_empty() {
            let message = "the worker has no task; add one with `handle`";
            return Err(Error::new(ErrorKind::InvalidSetting, message));
        }
        let mut queues = BTreeMap::<_, Handlers>::new();
        for (spec, handler) in &self.tasks {
            let handlers = queues.entry(spec.queue).or_default();
            if handlers.insert(spec.name, handler.clone()).is_some() {
                let message = format!(
                    "the worker has two tasks named {:?} on one queue; give each its own name",
                    spec.name
                );
                return Err(Error::new(ErrorKind::InvalidSetting, message));
            }
        }
        Ok(queues)
    }
}

impl fmt::Debug for TaskWorker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tasks = Vec::from_iter(self.tasks.iter().map(|(spec, _)| spec.name));
        f.debug_struct("TaskWorker")
            .field("tasks", &tasks)
            .field("max_concurrent_tasks", &self.max_concurrent)
            .finish_non_exhaustive()
    }
}
