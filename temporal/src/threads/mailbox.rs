//! The workflow of one busy thread. It has a worker advance the thread after each post and at each
//! timer, and ends when nothing more will be due. A thread that waits for a person has none.
//!
//! Temporal replays this code on histories that earlier releases wrote. So the names and the input
//! are a stored format, and any change to what `run` does needs `ctx.patched`.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use stategraph::dispatch::AppWorker;
use temporalio_client::RetryPolicy;
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::{
    ActivityOptions, ApplicationFailure, SyncWorkflowContext, WorkflowContext, WorkflowResult,
    activities::{ActivityContext, ActivityError},
    workflows::select,
};

use crate::polling::send_heartbeats;

/// After so many posts and advances the mailbox continues as new, which keeps a replay short.
const MAX_STEPS: u32 = 40;
/// Temporal wants a limit on an advance, and a run has none.
const TEN_YEARS: Duration = Duration::from_hours(10 * 8_766);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct MailboxInput {
    pub(crate) thread: String,
    pub(crate) heartbeat_timeout: Duration,
}

#[workflow]
#[derive(Default)]
pub(crate) struct Mailbox {
    /// Whether a post has come since the last advance was scheduled.
    has_post: bool,
    steps: u32,
}

#[workflow_methods]
impl Mailbox {
    #[run(name = "stategraph.mailbox")]
    pub(crate) async fn run(
        ctx: &mut WorkflowContext<Self>,
        input: MailboxInput,
    ) -> WorkflowResult<()> {
        let is_full = |mailbox: &Self| mailbox.steps >= MAX_STEPS;
        // Each new history begins with an advance, so no post or timer is carried over.
        while !ctx.state(is_full) && !ctx.continue_as_new_suggested() {
            ctx.state_mut(|mailbox| {
                mailbox.has_post = false;
                mailbox.steps += 1;
            });
            let options = advance_options(input.heartbeat_timeout);
            let mut advance =
                ctx.execute_activity(Advancer::advance, input.thread.clone(), options);
            let wait = select! {
                wait = advance => wait?,
                // Posts must not fill the history during a long run. That run goes on, and the next
                // history's advances wait for it.
                full = ctx.wait_condition(|mailbox| mailbox.has_post && is_full(mailbox)) => {
                    full?;
                    break;
                }
            };
            match wait {
                _ if ctx.state(|mailbox| mailbox.has_post) => {}
                None => return Ok(()),
                Some(Duration::ZERO) => {}
                Some(wait) => select! {
                    _ = ctx.timer(wait) => {}
                    posted = ctx.wait_condition(|mailbox| mailbox.has_post) => posted?,
                },
            }
        }
        match ctx.continue_as_new(input, Default::default())? {}
    }

    #[signal(name = "post")]
    pub(crate) fn post(&mut self, _: &mut SyncWorkflowContext<Self>, _nothing: ()) {
        self.has_post = true;
        self.steps += 1;
    }
}

/// An advance fails only for what passes, such as a database that is down, so it is tried for ever.
fn advance_options(heartbeat_timeout: Duration) -> ActivityOptions {
    let retries = RetryPolicy::builder()
        .initial_interval(Duration::from_millis(500))
        .maximum_interval(Duration::from_secs(10))
        .build();
    ActivityOptions::with_start_to_close_timeout(TEN_YEARS)
        .heartbeat_timeout(heartbeat_timeout)
        .retry_policy(retries)
        .build()
}

pub(crate) struct Advancer(pub(super) AppWorker);

#[activities]
impl Advancer {
    /// It takes no heed of Temporal's cancelling it, as after an outage. The thread's lease says who
    /// may run, and dropping the run would only make its node run twice.
    #[activity(name = "stategraph.advance")]
    async fn advance(
        self: Arc<Self>,
        ctx: ActivityContext,
        thread: String,
    ) -> Result<Option<Duration>, ActivityError> {
        tokio::select! {
            advanced = self.0.advance(&thread) => advanced.map_err(|error| failure(&error)),
            never = send_heartbeats(&ctx) => match never {},
        }
    }
}

/// Tells Temporal only the kind of an error, because its text may quote users' data.
pub(crate) fn failure(error: &stategraph::Error) -> ActivityError {
    let message = format!("{:?}; the worker's log has the error", error.kind());
    ActivityError::application(ApplicationFailure::new(message))
}
