//! Loads a thread, and makes the call ready that is to claim it.
//!
//! Nothing of the call is committed here and no node runs. So a call that is refused leaves its
//! thread as it was, and one that loses the race for the claim can simply be prepared again.

use std::sync::Arc;

use super::{
    Threads,
    admission::{Admission, Applicant},
    busy::busy,
    reservation::Reservation,
    resume::RecoveryTry,
    untyped::{AnyRun, Request},
};
use crate::{
    engine::ctx::question::PendingQuestion,
    error::{Error, ErrorKind},
    storage::{
        catalog::run::StoredRun,
        checkpoint::{Head, Status},
        log::writer::{LogRole, LogWriter},
        record::{
            call::{RunKind, RunReport},
            mark::StopMark,
            metadata,
        },
        runs::{cancel::stop_last_call, standing::Standing},
    },
    util::sync::lock,
};

#[allow(clippy::large_enum_variant, reason = "it is unpacked at once")]
pub(super) enum Prepared {
    Call(PreparedCall),
    /// The call repeats this run, which has ended.
    Repeat(Box<StoredRun>),
    /// The call repeats a run that has been queued since the call began.
    Queued,
    /// The call is acceptable, and the thread's sleep must be ended before it.
    EndsSleep(Box<Standing>),
    /// The thread has changed, and must be read again.
    Again,
}

/// A call whose first commit is yet to be made.
pub(super) struct PreparedCall {
    pub(super) run: Box<dyn AnyRun>,
    pub(super) log: Arc<LogWriter>,
    /// The open questions that the call does away with.
    pub(super) dropped: Vec<PendingQuestion>,
    pub(super) recovery: RecoveryTry,
    /// For an update, the mark to leave after it.
    pub(super) kept_stop: Option<StopMark>,
    /// Present if the thread is held for this call already.
    pub(super) reservation: Option<Reservation>,
    /// Present if the call has an id.
    pub(super) report: Option<Box<RunReport>>,
}

impl Threads {
    pub(super) async fn prepare(
        &self,
        request: &Request<'_>,
        head: Option<Head>,
        has_stopped_rival: bool,
    ) -> Result<Prepared, Error> {
        let thread = request.thread;
        metadata::check(&request.settings.metadata)?;
        let version = head.map(|head| head.version);
        if request
            .assignment()
            .is_some_and(|assignment| assignment.version != version)
        {
            return Err(busy());
        }
        let status = head.map_or(Status::Done, |head| head.status);
        if request.intent.kind == RunKind::Recovery && status != Status::Abandoned {
            let message = "it has no dead runner, so there is nothing to recover";
            return Err(Error::new(ErrorKind::NotAbandoned, message));
        }
        let loaded = request.typed.load(head).await?;
        let applicant = Applicant {
            catalog: &self.catalog,
            request,
            head,
            latest: loaded.latest(),
            journal: loaded.journal(),
        };
        let admitted = match applicant.admit().await? {
            Admission::Admitted(admitted) => admitted,
            Admission::Repeat(ended) => return Ok(Prepared::Repeat(ended)),
            Admission::Queued => return Ok(Prepared::Queued),
            Admission::Again => return Ok(Prepared::Again),
        };
        let resumes = admitted.finishes_repeat || request.intent.resumes;
        // A takeover goes on from a running call. If that has paused since, this caller has not seen
        // the pause.
        let mut seen = head;
        if let Some(head) = seen.as_mut().filter(|_| has_stopped_rival && resumes) {
            head.status = Status::Running;
        }
        let role = if admitted.report.is_some() {
            let assignment = request.assignment();
            LogRole::Run {
                keeps_events: assignment.is_some_and(|own| own.row.options.keep != 0),
            }
        } else {
            LogRole::Call
        };
        let log = LogWriter::new(self.catalog.clone(), role, thread.clone(), head, self.lease);
        let built = loaded
            .build(&log, seen, &admitted.settings, admitted.finishes_repeat)
            .await?;
        let mut recovery = RecoveryTry::NoRecovery;
        if resumes && status == Status::Abandoned {
            recovery = self.recovery_try(lock(&built.run.call().journal).recoveries);
        }

        // These come last, so that a call which is refused does neither.
        if admitted.takes_thread {
            Box::pin(self.catalog.take_card(thread)).await?;
        }
        if let Some(standing) = admitted.supersedes {
            if standing.asleep_until_ms().is_some() {
                return Ok(Prepared::EndsSleep(standing));
            }
            Box::pin(stop_last_call(&self.catalog, thread, &standing)).await?;
            return Ok(Prepared::Again);
        }
        Ok(Prepared::Call(PreparedCall {
            run: built.run,
            log,
            dropped: built.dropped,
            recovery,
            kept_stop: built.kept_stop,
            reservation: None,
            report: admitted.report,
        }))
    }
}
