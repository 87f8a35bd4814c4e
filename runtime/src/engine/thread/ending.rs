//! How a call leaves its thread: in which status, and with which mark.

use std::{mem, sync::Arc};

use super::queue::QueueTicket;
use crate::{
    engine::{
        call::{
            Call,
            scope::{PauseReason, Scope},
        },
        executor::Stop,
    },
    error::{Error, ErrorKind},
    storage::{
        checkpoint::Status,
        log::{
            lease::IfDropped,
            writer::{LogWriter, Release},
        },
        record::{
            call::{RunOutcome, StoredError, StoredPause, shortened},
            mark::{StopMark, StopReason},
        },
    },
    util::sync::lock,
};

/// The release of a call that has ended with `stop`. `is_finished` says that no task is due.
pub(super) fn of_call(call: &Call, is_finished: bool, stop: &Result<Stop, Error>) -> Release {
    let pause = match stop {
        Err(error) if error.kind() != ErrorKind::Cancelled => return failed(error),
        _ if is_finished => return Release::unmarked(Status::Done),
        Ok(Stop::Done) => return Release::unmarked(Status::Done),
        Err(_) if call.settings.is_cancelled_for_hand_over() => return handed_over(),
        Err(_) => return unfinished(call, StopMark::new(StopReason::Cancelled)),
        Ok(Stop::Paused(pause)) => pause,
    };
    let mark = match pause {
        PauseReason::Question => StopMark::new(StopReason::Question),
        PauseReason::Stopped => StopMark::new(StopReason::Stopped),
        PauseReason::Sleeping => StopMark::new(StopReason::Sleeping),
        PauseReason::HandedOver => return handed_over(),
        // Only this pause reports the breakpoints at which the call's graphs stand. Whoever is
        // asked a question does not learn of a breakpoint beside it.
        PauseReason::Before | PauseReason::After => StopMark {
            breakpoints: mem::take(&mut lock(&call.breakpoints)),
            ..StopMark::new(StopReason::Breakpoint)
        },
    };
    unfinished(call, mark)
}

/// The outcome of a run whose call has ended with `stop` and leaves its thread in `status`. There is
/// none if the run is to go on.
pub(super) fn outcome(
    call: &Call,
    status: Status,
    stop: &Result<Stop, Error>,
) -> Option<RunOutcome> {
    let pause = match (status, stop) {
        (Status::Done, _) | (_, Ok(Stop::Done)) => return Some(RunOutcome::Done),
        (Status::Abandoned, _) => return None,
        // Without a signal it was tokio's runtime that shut down, and nobody meant to end the run.
        (_, Err(error)) if error.kind() == ErrorKind::Cancelled => {
            return call
                .settings
                .is_cancelled()
                .then_some(RunOutcome::Cancelled);
        }
        (_, Err(error)) => return Some(RunOutcome::Failed(StoredError::new(error))),
        (_, Ok(Stop::Paused(pause))) => pause,
    };
    Some(RunOutcome::Paused(match pause {
        PauseReason::Question => StoredPause::Question,
        PauseReason::Before => StoredPause::Before,
        PauseReason::After => StoredPause::After,
        PauseReason::Stopped => StoredPause::Stopped,
        PauseReason::HandedOver | PauseReason::Sleeping => return None,
    }))
}

/// The release of an update, which keeps `mark` if it leaves tasks due.
pub(super) fn of_update(is_finished: bool, mark: Option<StopMark>) -> Release {
    if is_finished {
        return Release::unmarked(Status::Done);
    }
    Release {
        status: Status::Paused,
        mark,
    }
}

/// Works out the release of a call that is dropped. Call this just before the claim, at which no
/// task is due if `is_finished`.
pub(super) fn if_dropped(
    scope: Arc<Scope>,
    log: Arc<LogWriter>,
    is_finished: bool,
    ticket: Arc<QueueTicket>,
) -> IfDropped {
    // Under `Durability::Exit` a drop may lose all but what the claim stores, and of new input the
    // claim stores nothing.
    let claim_is_empty = log.is_postponed();
    let as_claimed = dropped(&scope.call);
    Box::new(move || {
        // This holds the ticket until the thread is released, so that the app's next call or read
        // does not look at the head before that.
        ticket.begin_release();
        // A task that is slow to stop must not ask a question after the status is decided.
        scope.close();
        let is_back_at_claim = log.is_postponed();
        if is_back_at_claim && claim_is_empty {
            Release::unmarked(log.status_before())
        } else if !is_back_at_claim && (is_finished || log.is_finished()) {
            Release::unmarked(Status::Done)
        } else if scope.call.settings.is_handing_over() {
            handed_over()
        } else if is_back_at_claim {
            as_claimed.clone()
        } else {
            dropped(&scope.call)
        }
    })
}

fn dropped(call: &Call) -> Release {
    unfinished(call, StopMark::new(StopReason::Dropped))
}

fn unfinished(call: &Call, mark: StopMark) -> Release {
    let status = if lock(&call.journal).open_questions().is_empty() {
        Status::Paused
    } else {
        Status::Waiting
    };
    Release {
        status,
        mark: Some(mark),
    }
}

fn handed_over() -> Release {
    Release {
        status: Status::Abandoned,
        mark: Some(StopMark::new(StopReason::HandedOver)),
    }
}

fn failed(error: &Error) -> Release {
    let reason = match error.kind() {
        ErrorKind::RecursionLimit
        | ErrorKind::FanOutLimit
        | ErrorKind::NestingLimit
        | ErrorKind::RecoveryLimit => StopReason::Limit,
        _ => StopReason::Failed,
    };
    let mark = StopMark {
        message: Some(shortened(format!("{error:#}"))),
        ..StopMark::new(reason)
    };
    Release {
        status: Status::Failed,
        mark: Some(mark),
    }
}
