//! One attempt at a task. Its caller and its worker may be of different releases, so the request, the
//! result and the failure are a stored format.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use temporalio_macros::activities;
use temporalio_sdk::{
    ApplicationFailure,
    activities::{ActivityContext, ActivityError},
};
use tokio::{task::JoinError, time::sleep};
use tokio_util::{
    sync::CancellationToken,
    task::{AbortOnDropHandle, TaskTracker},
};

use super::payload::{Payload, Payloads};
use crate::{
    error::{Error, ErrorKind},
    polling,
};

/// The type of a failure which says that no attempt could get the input or the result across.
pub(crate) const PAYLOAD_FAILURE: &str = "Payload";
/// Temporal cuts longer failures.
const MAX_ERROR_BYTES: usize = 2_000;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Request {
    pub(crate) task: String,
    pub(crate) input: Payload,
}

/// What a handler knows of its task beside the input.
#[derive(Clone, Debug)]
pub struct TaskInfo {
    id: String,
    attempt: u32,
}

impl TaskInfo {
    /// It is the same in every attempt, so an outside service can drop repeats by it.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Which attempt this is, from 1.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }
}

/// Takes and returns JSON.
pub(crate) type Handler =
    dyn Fn(String, TaskInfo) -> BoxFuture<'static, Result<String, Error>> + Send + Sync;
pub(crate) type Handlers = HashMap<&'static str, Arc<Handler>>;

/// The tasks of one queue.
pub(crate) struct Queue {
    pub(crate) handlers: Handlers,
    pub(crate) payloads: Payloads,
    pub(crate) abort: CancellationToken,
    pub(crate) running: TaskTracker,
}

#[activities]
impl Queue {
    /// The one activity of all tasks. The SDK registers activities by type, and tasks are values.
    #[activity(name = "stategraph.task")]
    pub(crate) async fn attempt(
        self: Arc<Self>,
        ctx: ActivityContext,
        request: Request,
    ) -> Result<Payload, ActivityError> {
        let task = request.task.clone();
        let info = TaskInfo {
            id: ctx.info().activity_id.clone(),
            attempt: ctx.info().attempt,
        };
        let dropped = |why| Err(Error::new(ErrorKind::TaskFailed, why));
        let result = tokio::select! {
            result = self.running.track_future(async {
                let_expired_attempt_end(&ctx).await;
                self.run_handler(request, info).await
            }) => result,
            never = polling::send_heartbeats(&ctx) => match never {},
            () = ctx.cancelled() => dropped("Temporal has ended this attempt"),
            () = self.abort.cancelled() => dropped("its worker was shut down"),
        };
        match result {
            Ok(result) => Ok(result),
            Err(error) => {
                let attempt = ctx.info().attempt;
                tracing::warn!(target: "stategraph_temporal", task, attempt, "a task failed: {error}");
                Err(ActivityError::application(self.failure(&error).await))
            }
        }
    }

    async fn run_handler(&self, request: Request, info: TaskInfo) -> Result<Payload, Error> {
        // In a rolling deploy, the next attempt may find a worker that has it.
        let Some(handler) = self.handlers.get(request.task.as_str()).cloned() else {
            let message = "a worker of its queue has no handler for it; add one with `handle`";
            return Err(Error::new(ErrorKind::TaskFailed, message));
        };
        let Some(input) = self.payloads.unpack(request.input).await? else {
            let message = "its input is not in the store; give its callers and workers the same \
                           one, and a `with_payload_ttl` that outlasts the task";
            return Err(Error::new(ErrorKind::Payload, message));
        };
        // In a task of its own, a handler holds up no heartbeat, and the text of a panic comes here
        // and not straight to Temporal.
        let working = tokio::spawn(async move { handler(input, info).await });
        match AbortOnDropHandle::new(working).await {
            Ok(result) => self.payloads.pack(result?).await,
            Err(stopped) => Err(panicked(stopped)),
        }
    }

    async fn failure(&self, error: &Error) -> ApplicationFailure {
        let mut text = error.to_string();
        text.truncate(text.floor_char_boundary(MAX_ERROR_BYTES));
        let mut stored = None;
        if self.payloads.are_encrypted() {
            stored = self.payloads.pack(text).await.ok();
            text = "the worker's log has the error".into();
        }
        let is_payload = error.kind() == ErrorKind::Payload;
        ApplicationFailure::builder(text)
            .maybe_type_name(is_payload.then(|| PAYLOAD_FAILURE.to_owned()))
            .non_retryable(is_payload)
            .maybe_details(stored)
            .build()
    }
}

/// A worker that wakes from a freeze is handed attempts that Temporal has long given up on. It
/// cancels such a one at its first heartbeat. The clocks alone do not decide, since they may differ.
async fn let_expired_attempt_end(ctx: &ActivityContext) {
    let info = ctx.info();
    let age = info.started_time.and_then(|time| time.elapsed().ok());
    if age > info.heartbeat_timeout {
        _ = ctx.record_heartbeat(()).await;
        sleep(Duration::from_secs(2)).await;
    }
}

fn panicked(stopped: JoinError) -> Error {
    let panic = stopped.try_into_panic().ok();
    let text = panic.as_ref().and_then(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        formatted.or_else(|| panic.downcast_ref::<&str>().copied())
    });
    let message = format!("its handler panicked: {}", text.unwrap_or("(no message)"));
    Error::new(ErrorKind::TaskFailed, message)
}
