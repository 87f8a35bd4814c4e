//! Declaring a remote task, and running it from a node.

use std::{fmt, marker::PhantomData, mem, time::Duration};

use serde::{Serialize, de::DeserializeOwned};
use stategraph::{Ctx, limits::MAX_TTL};
use temporalio_client::{
    ActivityIdConflictPolicy, ActivityIdReusePolicy, ActivityStartOptions, RetryPolicy,
    errors::{ActivityResultError, StartActivityError},
    tonic::{Code, Status},
};
use temporalio_common::error::IncomingError;
use temporalio_sdk::{ApplicationFailure, TimeoutType};
use tokio::time::sleep;

use super::{
    activity::{PAYLOAD_FAILURE, Queue, Request},
    payload::{Payload, decode, encode},
};
use crate::{
    Temporal,
    connection::{RETRY_PAUSE, is_transient, refused},
    error::{Error, ErrorKind},
    names,
};

/// A function from `Input` to `Output` that runs on the [workers](crate::TaskWorker) of a queue.
/// Those need this declaration, and not the graph. Both types travel as JSON.
///
/// JSON has no NaN or infinity, so an input or a result cannot hold them. A task has no questions,
/// `once` or events. The node that calls it needs the [`Temporal`] as its context, or a larger
/// context that provides it.
///
/// ```
/// use stategraph::prelude::*;
/// use stategraph_temporal::{RemoteTask, Temporal};
///
/// const SUMMARIZE: RemoteTask<String, String> = RemoteTask::new("summarize").queue("gpu");
///
/// #[derive(GraphState, Clone, Default)]
/// struct Report { text: String, summary: String }
///
/// async fn summarize(report: &Report, ctx: &Ctx<Temporal>) -> Result<ReportUpdate, NodeError> {
///     Ok(Report::update().summary(SUMMARIZE.run(ctx, &report.text).await?))
/// }
/// ```
pub struct RemoteTask<Input, Output> {
    pub(super) spec: Spec,
    types: PhantomData<fn(Input) -> Output>,
}

/// A task without its types.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spec {
    pub(super) name: &'static str,
    pub(super) queue: &'static str,
    max_attempts: u32,
    timeout: Duration,
    max_wait: Duration,
}

impl<Input, Output> RemoteTask<Input, Output> {
    /// A task on a queue of the same name.
    pub const fn new(name: &'static str) -> Self {
        let spec = Spec {
            name,
            queue: name,
            max_attempts: 5,
            timeout: Duration::from_hours(1),
            max_wait: Duration::from_hours(1),
        };
        Self {
            spec,
            types: PhantomData,
        }
    }

    /// Puts it on this queue. Each worker of a queue should have all the queue's tasks.
    #[must_use]
    pub const fn queue(mut self, name: &'static str) -> Self {
        self.spec.queue = name;
        self
    }

    /// How often it is tried: 5 times by default, and at least once. An attempt whose worker dies
    /// counts too. The pauses double from a second to a minute.
    ///
    /// An error, a panic, a timeout or an outage of Temporal also uses up an attempt. After the
    /// last attempt, the node gets that attempt's error.
    #[must_use]
    pub const fn max_attempts(mut self, attempts: u32) -> Self {
        self.spec.max_attempts = attempts;
        self
    }

    /// How long one attempt may take: an hour by default, and at least a second.
    #[must_use]
    pub const fn timeout(mut self, time: Duration) -> Self {
        self.spec.timeout = time;
        self
    }

    /// How long each attempt may wait for a free worker before the task fails: an hour by default,
    /// and at least a second.
    #[must_use]
    pub const fn max_wait(mut self, time: Duration) -> Self {
        self.spec.max_wait = time;
        self
    }
}

impl<Input: Serialize, Output: DeserializeOwned> RemoteTask<Input, Output> {
    /// Runs the task on some worker, and returns its result. It waits out a Temporal that is down.
    ///
    /// A node that is retried or resumed finds the task that it began with the same JSON as its
    /// input, running or finished, for as long as the namespace remembers that. So dropping this
    /// future, as a cancelled run does, does not stop the task. Only one that has failed begins anew.
    ///
    /// The result of a cancelled run's task waits for a `resume`. Two calls in one node are two
    /// tasks. A `HashSet` gives other JSON each time, so use a `BTreeSet` in an input.
    ///
    /// # Errors
    /// If the task fails or times out, or a payload cannot be carried. On an encrypted thread, also
    /// if the [store](Temporal::with_store) is not encrypted.
    pub fn run<'a>(
        &self,
        ctx: &'a Ctx<Temporal>,
        input: &Input,
    ) -> impl Future<Output = Result<Output, Error>> + use<'a, Input, Output> {
        // The call is numbered now, and not when it is first polled.
        let call =
            encode("the task's input", input).and_then(|json| Call::new(self.spec, ctx, json));
        async move {
            let json = Box::pin(call?.run()).await?;
            decode("the task's result", &json)
        }
    }
}

impl<Input, Output> Clone for RemoteTask<Input, Output> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Input, Output> Copy for RemoteTask<Input, Output> {}

impl<Input, Output> fmt::Debug for RemoteTask<Input, Output> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RemoteTask").field(&self.spec).finish()
    }
}

/// One call of a task.
struct Call<'a> {
    temporal: &'a Temporal,
    spec: Spec,
    id: String,
    input: String,
}

struct Started {
    /// The id that Temporal has given to this execution of the activity.
    run: Option<String>,
    had_finished: bool,
}

impl<'a> Call<'a> {
    fn new(spec: Spec, ctx: &'a Ctx<Temporal>, input: String) -> Result<Self, Error> {
        let temporal = ctx.context();
        if ctx.is_encrypted() && !temporal.payloads.are_encrypted() {
            let message = "the thread is encrypted, and Temporal would keep the task's input as \
                           plain text; pass the `Encrypted` database to `Temporal::with_store`";
            return Err(Error::new(ErrorKind::Payload, message));
        }
        // With the input in it, the id never finds the result of another call, in whatever order a
        // node makes them. The key is secret, so the id tells Temporal nothing of the input.
        let effect = format!("{} {}", spec.name, names::digest(&input));
        let key = ctx.next_idempotency_key(&effect);
        Ok(Self {
            temporal,
            spec,
            id: names::digest(&(key + &effect)),
            input,
        })
    }

    /// Returns the result as JSON.
    async fn run(mut self) -> Result<String, Error> {
        let payloads = &self.temporal.payloads;
        let _in_flight = self.temporal.tasks_in_flight.acquire().await;
        let input = payloads.pack(mem::take(&mut self.input)).await;
        let request = Request {
            task: self.spec.name.to_owned(),
            input: input.map_err(|error| self.cannot("send its input", error))?,
        };
        let mut reuse = ActivityIdReusePolicy::AllowDuplicateFailedOnly;
        loop {
            let started = self.start(&request, reuse).await?;
            let result = self.outcome(&request, reuse, started.run).await?;
            let result = payloads.unpack(result).await;
            match result.map_err(|error| self.cannot("read its result", error))? {
                Some(json) => return Ok(json),
                // It finished so long ago that its result has expired.
                None if started.had_finished => reuse = ActivityIdReusePolicy::AllowDuplicate,
                None => {
                    let message =
                        "it is not in the store; give the callers and workers the same one";
                    let missing = Error::new(ErrorKind::Payload, message);
                    return Err(self.cannot("read its result", missing));
                }
            }
        }
    }

    fn cannot(&self, what: &str, cause: Error) -> Error {
        let message = format!("the caller of the task {:?} cannot {what}", self.spec.name);
        Error::new(cause.kind(), message).caused_by(cause)
    }

    async fn outcome(
        &self,
        request: &Request,
        reuse: ActivityIdReusePolicy,
        mut run: Option<String>,
    ) -> Result<Payload, Error> {
        let client = &self.temporal.client;
        loop {
            let handle = client.get_activity_handle(Queue::attempt, &self.id, run.clone());
            match handle.result().await {
                Ok(result) => return Ok(result),
                Err(ActivityResultError::Rpc(status)) => self.wait_out(&status).await?,
                // Temporal has lost its data.
                Err(ActivityResultError::NotFound(_)) => {
                    sleep(RETRY_PAUSE).await;
                    run = self.start(request, reuse).await?.run;
                }
                Err(ActivityResultError::ActivityFailed(IncomingError::Application(failure))) => {
                    return Err(self.failed(&failure).await);
                }
                Err(ActivityResultError::ActivityFailed(IncomingError::Timeout(timeout))) => {
                    return Err(self.timed_out(timeout.timeout_type()));
                }
                Err(ActivityResultError::TimedOut(kind)) => return Err(self.timed_out(kind)),
                Err(cause) => {
                    let message = format!("the task {:?} was ended", self.spec.name);
                    return Err(Error::new(ErrorKind::TaskFailed, message).caused_by(cause));
                }
            }
        }
    }

    /// Starts the activity unless it is running or has finished.
    async fn start(
        &self,
        request: &Request,
        reuse: ActivityIdReusePolicy,
    ) -> Result<Started, Error> {
        loop {
            let client = &self.temporal.client;
            let starting =
                client.start_activity(Queue::attempt, request.clone(), self.options(reuse));
            match starting.await {
                Ok(handle) => {
                    return Ok(Started {
                        run: handle.run_id().map(str::to_owned),
                        had_finished: false,
                    });
                }
                Err(StartActivityError::AlreadyStarted { run_id, .. }) => {
                    return Ok(Started {
                        run: Some(run_id),
                        had_finished: true,
                    });
                }
                Err(StartActivityError::Rpc(status)) => self.wait_out(&status).await?,
                Err(cause) => {
                    let message = format!("cannot start the task {:?}", self.spec.name);
                    return Err(Error::new(ErrorKind::Temporal, message).caused_by(cause));
                }
            }
        }
    }

    fn options(&self, reuse: ActivityIdReusePolicy) -> ActivityStartOptions {
        let spec = &self.spec;
        let bounded = |time: Duration| time.clamp(Duration::from_secs(1), MAX_TTL);
        // Temporal takes no attempts for no limit.
        let retries = RetryPolicy::builder()
            .maximum_attempts(spec.max_attempts.max(1))
            .maximum_interval(Duration::from_mins(1))
            .build();
        let queue = names::task_queue(spec.queue);
        ActivityStartOptions::with_start_to_close_timeout(queue, &self.id, bounded(spec.timeout))
            .schedule_to_start_timeout(bounded(spec.max_wait))
            .heartbeat_timeout(self.temporal.heartbeat_timeout)
            .retry_policy(retries)
            .id_conflict_policy(ActivityIdConflictPolicy::UseExisting)
            .id_reuse_policy(reuse)
            .summary(spec.name)
            .build()
    }

    /// Pauses if the request is worth repeating, and fails otherwise.
    async fn wait_out(&self, status: &Status) -> Result<(), Error> {
        if status.code() == Code::Unimplemented {
            let message = "remote tasks need Temporal's standalone activities; use server 1.32, or \
                           1.31 with `activity.enableStandalone=true`";
            return Err(Error::new(ErrorKind::Temporal, message).caused_by(status.message()));
        }
        let error = refused(&format!("to run the task {:?}", self.spec.name), status);
        if !is_transient(status) {
            return Err(error);
        }
        tracing::warn!(target: "stategraph_temporal", "this will be tried again: {error}");
        sleep(RETRY_PAUSE).await;
        Ok(())
    }

    async fn failed(&self, failure: &ApplicationFailure) -> Error {
        let mut text = failure.to_string();
        if let Ok(Some(stored)) = failure.details::<Payload>()
            && let Ok(Some(stored)) = self.temporal.payloads.unpack(stored).await
        {
            text = stored;
        }
        let kind = match failure.type_name() {
            Some(PAYLOAD_FAILURE) => ErrorKind::Payload,
            _ => ErrorKind::TaskFailed,
        };
        Error::new(kind, format!("the task {:?} failed", self.spec.name)).caused_by(text)
    }

    fn timed_out(&self, kind: TimeoutType) -> Error {
        let Spec { name, queue, .. } = self.spec;
        let message = match kind {
            TimeoutType::ScheduleToStart => format!(
                "no worker of the queue {queue:?} was free for the task {name:?} within {:?}; start one, \
                 or raise the task's `max_wait`",
                self.spec.max_wait
            ),
            TimeoutType::Heartbeat => format!(
                "the worker of the last attempt at the task {name:?} died, or the task blocked its \
                 runtime; use `spawn_blocking` for work that blocks"
            ),
            _ => format!(
                "the last attempt at the task {name:?} took more than {:?}; raise its `timeout`",
                self.spec.timeout
            ),
        };
        Error::new(ErrorKind::TaskTimedOut, message)
    }
}
