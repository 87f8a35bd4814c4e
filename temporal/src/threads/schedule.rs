//! Runs that begin by the clock. Temporal has the times, and the app's database has the call.

use std::time::Duration;

use serde_json::{Value, json};
use stategraph::{checkpoint::ThreadId, documents::Document, json::JsonApp};
use temporalio_client::{
    schedules::{CreateScheduleOptions, ScheduleAction, ScheduleError, ScheduleSpec},
    tonic::Code,
};

use super::tick::{PROGRAM, ScheduledCall, Tick};
use crate::{
    Temporal,
    connection::refused,
    error::{Error, ErrorKind},
    names,
};

/// It leaves room in a call id for the time of a tick.
const MAX_ID_BYTES: usize = 200;

/// When to begin a run, and with what. [`Temporal::schedule`] takes it.
///
/// Temporal has the times, so its own tools can list, pause and trigger a schedule, by the id
/// `stategraph-schedule/APP/ID`. The input is in your database. A tick whose input no longer fits
/// the state makes no run, and the worker logs a warning.
#[derive(Clone, Debug)]
#[must_use = "a schedule does nothing until it is given to `Temporal::schedule`"]
pub struct Schedule {
    spec: ScheduleSpec,
    call: ScheduledCall,
}

impl Schedule {
    /// Ticks at the times of a cron line, such as `30 9 * * MON-FRI`.
    pub fn cron(line: impl Into<String>) -> Self {
        let spec = ScheduleSpec::builder().cron_strings(vec![line.into()]);
        Self::new(spec.build())
    }

    /// Ticks at each multiple of `interval` since 1970. The shortest is a second.
    pub fn every(interval: Duration) -> Self {
        Self::new(ScheduleSpec::from_interval(interval))
    }

    fn new(spec: ScheduleSpec) -> Self {
        let call = ScheduledCall {
            input: json!({}),
            ..ScheduledCall::default()
        };
        Self { spec, call }
    }

    /// The zone of the cron line, such as `Europe/Oslo`. The default is UTC.
    pub fn time_zone(mut self, name: impl Into<String>) -> Self {
        self.spec.timezone_name = name.into();
        self
    }

    /// Has all ticks run on this thread. By default each has a new one, whose id is its run's.
    pub fn thread(mut self, id: impl Into<String>) -> Self {
        self.call.thread = Some(id.into());
        self
    }

    /// The input of each run, as [JSON](stategraph::json#values).
    pub fn input(mut self, input: Value) -> Self {
        self.call.input = input;
        self
    }

    /// Adds to the [context](stategraph::json::Call::context) of each run.
    pub fn context(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.call.context.insert(key.into(), value.into());
        self
    }

    /// Adds to the metadata of each run.
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.call.metadata.insert(key.into(), value.into());
        self
    }
}

impl Temporal {
    /// Creates the app's schedule `id`, or replaces it. Each tick queues one run, whose id is `id`
    /// and the tick's time, as in `report-2027-01-04T09:30:00Z`. Of the ticks that pass while the
    /// app has no worker, only the first runs. A schedule that was paused stays so.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidSetting`] if the times or the input cannot be used, or if `id` does not
    /// have from 1 to 200 bytes. After any other error, call it again.
    pub async fn schedule(&self, app: &JsonApp, id: &str, schedule: Schedule) -> Result<(), Error> {
        check(app, id, &schedule.call)?;
        // Temporal goes first, so that times which it refuses change nothing.
        self.set_times(app.name(), id, schedule.spec)
            .await
            .map_err(|cause| schedule_error("to set the schedule", cause))?;
        let document = Document::new(app.name(), id, &schedule.call);
        app.documents(PROGRAM)
            .force_put(document)
            .await
            .map_err(Error::storage)
    }

    /// Removes the app's schedule `id`, and says whether there was one.
    ///
    /// # Errors
    /// If Temporal or the database fails. Call it again then.
    pub async fn unschedule(&self, app: &JsonApp, id: &str) -> Result<bool, Error> {
        let handle = self
            .client
            .get_schedule_handle(names::schedule(app.name(), id));
        let had_times = match handle.delete(Default::default()).await {
            Ok(()) => true,
            Err(ScheduleError::Rpc(status)) if status.code() == Code::NotFound => false,
            Err(cause) => return Err(schedule_error("to remove the schedule", cause)),
        };
        let documents = app.documents(PROGRAM);
        let had_call = documents
            .force_delete(app.name(), id)
            .await
            .map_err(Error::storage)?;
        Ok(had_times || had_call)
    }

    async fn set_times(
        &self,
        app: &str,
        id: &str,
        spec: ScheduleSpec,
    ) -> Result<(), ScheduleError> {
        let name = names::schedule(app, id);
        let action =
            ScheduleAction::start_workflow(Tick::run, id.to_owned(), names::app_queue(app), &name);
        let options = CreateScheduleOptions::builder()
            .action(action)
            .spec(spec.clone())
            .build();
        match self.client.create_schedule(&name, options).await {
            Err(ScheduleError::Rpc(status)) if status.code() == Code::AlreadyExists => {
                let handle = self.client.get_schedule_handle(name);
                let updating =
                    handle.update(|stored| _ = stored.set_spec(spec), Default::default());
                updating.await
            }
            created => created.map(drop),
        }
    }
}

fn check(app: &JsonApp, id: &str, call: &ScheduledCall) -> Result<(), Error> {
    if !(1..=MAX_ID_BYTES).contains(&id.len()) {
        let message = format!(
            "the schedule's id has {} bytes; give it from 1 to {MAX_ID_BYTES}",
            id.len()
        );
        return Err(Error::new(ErrorKind::InvalidSetting, message));
    }
    let unusable = |cause| {
        let message = "the schedule's runs could not be queued";
        Error::new(ErrorKind::InvalidSetting, message).caused_by(cause)
    };
    if let Some(thread) = &call.thread {
        ThreadId::new(thread).map_err(unusable)?;
    }
    app.check(&call.to_call()).map_err(unusable)
}

fn schedule_error(what: &str, cause: ScheduleError) -> Error {
    match cause {
        ScheduleError::Rpc(status) => refused(what, &status),
        cause => Error::new(ErrorKind::Temporal, format!("it failed {what}")).caused_by(cause),
    }
}
