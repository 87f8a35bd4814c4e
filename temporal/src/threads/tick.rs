//! The workflow that a schedule starts at each tick. It queues the schedule's call.
//!
//! As with the mailbox, the names and the input are a stored format, and a change to what `run` does
//! needs `ctx.patched`.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use stategraph::{ErrorKind, dispatch::AppWorker, json::Call};
use temporalio_client::RetryPolicy;
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::{
    LocalActivityOptions, WorkflowContext, WorkflowResult,
    activities::{ActivityContext, ActivityError},
};

use super::mailbox::failure;
use crate::names;

/// The program of this crate's documents. Their folder is the app, and their key a schedule's id.
pub(crate) const PROGRAM: &str = "stategraph-temporal";

/// What a schedule's ticks do. It is a document in the app's database, so Temporal never sees it.
/// This is a stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ScheduledCall {
    pub(crate) thread: Option<String>,
    pub(crate) input: Value,
    pub(crate) context: Map<String, Value>,
    pub(crate) metadata: Map<String, Value>,
}

impl ScheduledCall {
    pub(crate) fn to_call(&self) -> Call {
        let mut call = Call::input(self.input.clone());
        call.context = self.context.clone();
        call.metadata = self.metadata.clone();
        call
    }
}

#[workflow]
#[derive(Default)]
pub(crate) struct Tick;

#[workflow_methods]
impl Tick {
    #[run(name = "stategraph.tick")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>, id: String) -> WorkflowResult<()> {
        let retries = RetryPolicy::builder()
            .maximum_interval(Duration::from_secs(10))
            .build();
        let options = LocalActivityOptions::builder()
            .start_to_close_timeout(Duration::from_secs(60))
            .retry_policy(retries)
            .build();
        // A local activity does not wait for one of the slots that running threads hold.
        ctx.execute_local_activity(Ticker::enqueue, id, options)
            .await?;
        Ok(())
    }
}

pub(crate) struct Ticker(pub(super) AppWorker);

#[activities]
impl Ticker {
    #[activity(name = "stategraph.enqueue")]
    async fn enqueue(
        self: Arc<Self>,
        ctx: ActivityContext,
        id: String,
    ) -> Result<(), ActivityError> {
        // Temporal names the workflow after the schedule and the tick's time.
        let workflow = ctx.info().workflow_id.as_deref().unwrap_or_default();
        let time = workflow.strip_prefix(&names::schedule(self.0.app(), &id));
        let Err(error) = self.enqueue_tick(&id, time.unwrap_or(workflow)).await else {
            return Ok(());
        };
        tracing::warn!(target: "stategraph_temporal", schedule = id, "a tick made no run: {error:#}");
        match error.kind() {
            ErrorKind::Storage | ErrorKind::MissingEncryptionKey => Err(failure(&error)),
            // Trying again would hold up the later ticks.
            _ => Ok(()),
        }
    }

    /// The run's id follows from the tick, so a repeat stores nothing.
    async fn enqueue_tick(&self, id: &str, time: &str) -> Result<(), stategraph::Error> {
        let documents = self.0.documents(PROGRAM);
        let Some(stored) = documents.get::<ScheduledCall>(self.0.app(), id).await? else {
            let message = "a tick made no run, because the database does not have its schedule";
            tracing::warn!(target: "stategraph_temporal", schedule = id, "{message}");
            return Ok(());
        };
        let run = format!("{id}{time}");
        let mut call = stored.value.to_call();
        call.id = Some(run.clone());
        let thread = stored.value.thread.unwrap_or(run);
        self.0.enqueue(&thread, call).await.map(drop)
    }
}
