//! Decides what a call is to the one before it: a repeat, its continuation, or a new call.
//!
//! All that is read here is read after the head, and the call then claims the thread only at that
//! head's version. So no other call can have come in between.

use super::{busy::BusyWait, outcome::own_run, untyped::Request};
use crate::{
    engine::call::CallSettings,
    error::{Error, ErrorKind},
    storage::{
        catalog::{Catalog, run::StoredRun},
        checkpoint::{Head, Status, ThreadId},
        record::{
            Checkpoint,
            call::{CallHeader, RunHeader, RunKind, RunReport},
            journal::Journal,
            mark::StopReason,
            metadata,
        },
        runs::{cancel, settle::settle, standing::Standing},
    },
};

#[allow(clippy::large_enum_variant, reason = "it is unpacked at once")]
pub(super) enum Admission {
    Admitted(Admitted),
    /// The call repeats this run, which has ended.
    Repeat(Box<StoredRun>),
    /// The call repeats a run that has been queued since the call began.
    Queued,
    /// The thread has changed, and must be read again.
    Again,
}

pub(super) struct Admitted {
    /// The call's own, with those of a call that it goes on with, and with its header.
    pub(super) settings: CallSettings,
    /// Present if the call has an id. It has what the run's earlier calls have reported.
    pub(super) report: Option<Box<RunReport>>,
    /// Whether the call repeats an unfinished one, whose input or answers the log has already.
    pub(super) finishes_repeat: bool,
    /// An unfinished call that must be stopped in the log before this one begins.
    pub(super) supersedes: Option<Box<Standing>>,
    /// Whether this is the first call of a named app on the thread.
    pub(super) takes_thread: bool,
}

/// A call, and its thread as it stands.
pub(super) struct Applicant<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) request: &'a Request<'a>,
    pub(super) head: Option<Head>,
    pub(super) latest: &'a Checkpoint,
    pub(super) journal: &'a Journal,
}

impl Applicant<'_> {
    pub(super) async fn admit(&self) -> Result<Admission, Error> {
        let Self { catalog, head, .. } = *self;
        let Request { thread, intent, .. } = *self.request;
        let own_id = self.request.id();
        let is_direct = self.request.assignment().is_none();
        let standing = head.map(|head| Box::new(Standing::new(head, self.latest, self.journal)));
        // A worker has settled the last run, and looked at its own.
        if is_direct {
            if let Some(standing) = &standing
                && standing.header.run.is_some()
                && !Box::pin(self.settle_ended_run(standing)).await?
            {
                return Ok(Admission::Again);
            }
            if let Some(id) = own_id
                && let Some(run) = Box::pin(catalog.run(thread, id)).await?
            {
                if run.end().is_some() {
                    return Ok(Admission::Repeat(Box::new(run.content)));
                }
                if is_queued(&run, standing.as_deref()) {
                    return Ok(Admission::Queued);
                }
            }
        }

        let unfinished = standing.as_deref().and_then(Standing::unfinished_run);
        let continued = unfinished.filter(|run| match own_id {
            Some(id) => id == run.id,
            None => intent.only_resumes,
        });
        if let Some(run) = unfinished.filter(|_| continued.is_none())
            && intent.only_resumes
            && is_asleep(self.journal)
        {
            let message = format!(
                "its run {:?} sleeps, and a resume under another id would cancel that; resume \
                 without an id, or wait for the run",
                run.id
            );
            return Err(Error::new(ErrorKind::Busy, message));
        }
        let mut header = CallHeader {
            name: self.catalog.name.clone(),
            run: continued.cloned().or_else(|| self.new_run()),
            options: self.request.terms.options.clone(),
        };
        let mut settings = self.request.settings.clone();
        let mut report = header.run.as_ref().map(|_| Box::default());
        if let Some(last) = &standing {
            if continued.is_some() {
                report = last
                    .stop
                    .as_ref()
                    .and_then(|stop| stop.run.clone())
                    .or(report);
            }
            let inherits = continued.is_some() || intent.kind == RunKind::Recovery;
            if inherits && is_direct {
                header.options = last.header.options.clone().changed_by(&header.options);
                settings.apply(&header.options);
                let mut metadata = metadata::of_user(last.metadata.as_deref());
                metadata.append(&mut settings.metadata);
                settings.metadata = metadata;
            }
        }
        settings.stored_metadata = header.store_with(&settings.metadata);

        let finishes_repeat = continued.is_some() && own_id.is_some();
        let takes_thread = header.name.is_some()
            && standing
                .as_ref()
                .is_none_or(|last| last.header.name.is_none());
        let is_stopped = match unfinished {
            Some(_) => continued.is_none(),
            None => is_asleep(self.journal) && !intent.resumes,
        };
        Ok(Admission::Admitted(Admitted {
            settings,
            report,
            finishes_repeat,
            supersedes: standing.filter(|_| is_stopped && is_direct),
            takes_thread,
        }))
    }

    /// Sees to it that the last call's run is remembered once this call has taken its place in the
    /// log. Returns false if that has changed the thread.
    async fn settle_ended_run(&self, standing: &Standing) -> Result<bool, Error> {
        if standing.unfinished_run().is_some() {
            return Ok(true);
        }
        let row = settle(self.catalog, self.request.thread, standing).await?;
        let Some(to_roll_back) = row.filter(|row| row.end().is_none()) else {
            return Ok(true);
        };
        cancel::finish(self.catalog, self.request.thread, to_roll_back).await?;
        Ok(false)
    }

    fn new_run(&self) -> Option<RunHeader> {
        let assigned = self.request.assignment();
        Some(RunHeader {
            id: self.request.id()?.to_owned(),
            graph: self.catalog.app_name().to_owned(),
            kind: assigned.map_or(self.request.intent.kind, |assignment| assignment.row.kind),
            after: self.head.map_or(0, |head| head.version.sequence),
            status: self.head.map_or(Status::Done, |head| head.status),
        })
    }
}

/// The run with the call's id, if it has ended. One that is queued has its own request and its
/// place in the queue, so this waits until a worker has begun it.
pub(super) async fn wait_for_repeated(
    catalog: &Catalog,
    thread: &ThreadId,
    id: &str,
    wait: &mut BusyWait,
) -> Result<Option<Box<StoredRun>>, Error> {
    while let Some(run) = catalog.run(thread, id).await? {
        if run.end().is_some() {
            return Ok(Some(Box::new(run.content)));
        }
        let standing = Standing::read(&*catalog.db, thread).await?;
        if !is_queued(&run, standing.as_ref()) {
            break;
        }
        wait.pause().await.map_err(|_| still_queued(id))?;
    }
    Ok(None)
}

/// Waits for the end of the queued run that a call repeats.
pub(super) async fn wait_for_queued(
    catalog: &Catalog,
    thread: &ThreadId,
    id: &str,
    wait: &mut BusyWait,
) -> Result<Box<StoredRun>, Error> {
    loop {
        let run = own_run(catalog, thread, id).await?;
        if run.end().is_some() {
            return Ok(Box::new(run.content));
        }
        wait.pause().await.map_err(|_| still_queued(id))?;
    }
}

/// Whether an unfinished run has yet to begin.
fn is_queued(run: &StoredRun, standing: Option<&Standing>) -> bool {
    run.request.is_some() && standing.is_none_or(|last| last.run_named(&run.id).is_none())
}

fn still_queued(id: &str) -> Error {
    let message = format!(
        "the run {id:?} is queued, and is left to a worker; wait for it with `Thread::run`"
    );
    Error::new(ErrorKind::Busy, message)
}

fn is_asleep(journal: &Journal) -> bool {
    let stop = journal.stop.as_ref();
    stop.is_some_and(|stop| stop.reason == Some(StopReason::Sleeping))
}
