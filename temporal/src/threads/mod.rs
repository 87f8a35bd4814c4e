//! Temporal as an app's dispatcher. Each app has a queue, on which its workers serve the mailboxes of
//! its threads and the ticks of its schedules.

mod mailbox;
#[cfg(test)]
mod replays;
pub(crate) mod schedule;
mod tick;

use stategraph::{
    async_trait,
    dispatch::{AppWorker, Dispatcher},
};
use temporalio_client::WorkflowStartOptions;

use self::{
    mailbox::{Advancer, Mailbox, MailboxInput},
    tick::{Tick, Ticker},
};
use crate::{Temporal, names, polling};

#[async_trait]
impl Dispatcher for Temporal {
    async fn post(&self, app: &str, thread: &str) -> Result<(), stategraph::Error> {
        let input = MailboxInput {
            thread: thread.to_owned(),
            heartbeat_timeout: self.heartbeat_timeout,
        };
        let options = WorkflowStartOptions::new(names::app_queue(app), names::mailbox(app, thread))
            .task_timeout(self.heartbeat_timeout)
            .build();
        let posting =
            self.client
                .signal_with_start_workflow(Mailbox::run, input, Mailbox::post, (), options);
        match posting.await {
            Ok(_) => Ok(()),
            Err(cause) => Err(stategraph::Error::storage("cannot post to Temporal", cause)),
        }
    }

    async fn serve(&self, worker: AppWorker) -> Result<(), stategraph::Error> {
        let queue = names::app_queue(worker.app());
        let mut options = polling::options(queue, worker.max_concurrent_threads());
        options
            .register_activities(Advancer(worker.clone()))
            .register_activities(Ticker(worker.clone()))
            .register_workflow::<Mailbox>()
            .and_then(|options| options.register_workflow::<Tick>())
            .map_err(|cause| stategraph::Error::storage("cannot serve Temporal", cause))?;
        polling::poll_until(self.address.clone(), options, worker.stopping()).await;
        Ok(())
    }
}
