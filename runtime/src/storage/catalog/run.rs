//! A run's row: its request until it has ended, and its outcome from then on.
//!
//! Whether a run has begun is not stored here. The log says so, in the commit that claims the
//! thread, and the row is brought in line only when the run sleeps or ends.

use std::{fmt, ops::Not, time::SystemTime};

use serde::{Deserialize, Serialize};

use super::tags;
use crate::{
    error::{Error, ErrorKind},
    storage::{
        checkpoint::ThreadId,
        record::{
            Name, StoredTask,
            call::{CallOptions, RunEnd, RunKind, RunOutcome, RunReport},
            mark::{StopMark, StopReason},
        },
    },
    util::{clock, codec::Blob},
};

/// The time under which a run that is to be cancelled stands in the lists, which puts it first.
pub(crate) const URGENT: u64 = 0;

/// Where a run stands. It serializes as its [`name`](Self::name).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunStatus {
    /// It waits for its turn, its time or a worker.
    Queued,
    /// It has begun. If its runner has died or handed it over, another worker goes on with it.
    Running,
    /// A node [sleeps](crate::Ctx::sleep). The run goes on afterwards, and later runs wait for it.
    Sleeping,
    /// It ended with nothing left to run.
    Done,
    /// It ended at a question or a breakpoint. Another run answers or resumes.
    Paused,
    /// It ended with an error.
    Failed,
    /// It was cancelled, or another call took its thread. What it had stored stays.
    Cancelled,
    /// It was cancelled, and the thread is as it was before the run.
    RolledBack,
}

impl RunStatus {
    pub(crate) const ALL: [Self; 8] = [
        Self::Queued,
        Self::Running,
        Self::Sleeping,
        Self::Done,
        Self::Paused,
        Self::Failed,
        Self::Cancelled,
        Self::RolledBack,
    ];

    /// The word to store and to show.
    pub fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Sleeping => "sleeping",
            Self::Done => "done",
            Self::Paused => "paused",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::RolledBack => "rolled_back",
        }
    }

    /// Whether the run is over.
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running | Self::Sleeping)
    }
}

impl fmt::Display for RunStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredRun {
    pub(crate) id: String,
    /// The graph whose workers carry it out.
    pub(crate) graph: String,
    pub(crate) kind: RunKind,
    /// Its number among the runs of its thread, from 1.
    pub(crate) position: u64,
    pub(crate) created_micros: u64,
    /// The time of its arrival, or the end of its delay.
    pub(crate) ready_ms: u64,
    /// Only a delayed run lets later ones pass, so the order does not depend on anyone's clock.
    pub(crate) is_delayed: bool,
    /// The call's metadata, as a JSON object.
    pub(crate) metadata: Option<String>,
    pub(crate) options: CallOptions,
    /// What it is to do. A run that only goes on with what the log has needs none.
    pub(crate) request: Option<Request>,
    pub(crate) stage: Stage,
    /// The last record before its own, once the row knows that it has begun.
    pub(crate) after: Option<u64>,
    /// Keeps workers from looking at it while a run before it sleeps.
    pub(crate) parked_until_ms: Option<u64>,
    pub(crate) cancel: Option<CancelRequest>,
    /// Nobody is shown it any more. The row stays until it expires, or the log would bring it back.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) is_deleted: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    Input {
        update: Blob,
        /// The version of the state that it is an update of.
        version: u32,
        at: Option<u64>,
        start_at: Vec<Name>,
        refuse_if_paused: bool,
    },
    Resume {
        answers: Vec<StoredAnswer>,
    },
    Replay {
        checkpoint: u64,
    },
    /// A resume that first changes the state or what is due.
    Amend {
        update: Blob,
        version: u32,
        tasks: Vec<StoredTask>,
        goes_to_end: bool,
        at: Option<u64>,
        answers: Vec<StoredAnswer>,
    },
    /// Ends in its turn with this message, and changes nothing.
    Fail {
        message: String,
    },
}

impl Request {
    pub(crate) fn answers(&self) -> &[StoredAnswer] {
        match self {
            Self::Resume { answers } | Self::Amend { answers, .. } => answers,
            _ => &[],
        }
    }
}

/// An answer that its question has accepted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredAnswer {
    pub(crate) id: String,
    pub(crate) answer: Blob,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    /// Queued or running.
    Open,
    Sleeping {
        until_ms: u64,
    },
    Ended {
        /// It has an `end`.
        report: RunReport,
        /// The run's last record, unless it has none.
        last: Option<u64>,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct CancelRequest {
    pub(crate) rolls_back: bool,
    /// By the system's clock.
    pub(crate) asked_ms: u64,
}

impl Stage {
    /// The stage of the run whose call has left `stop` as the record `last`, and the timer `wake_ms`.
    pub(crate) fn after(stop: Option<&StopMark>, last: u64, wake_ms: Option<u64>) -> Self {
        let Some(stop) = stop else { return Self::Open };
        match (stop.run.as_deref(), wake_ms) {
            (Some(report), _) if report.end.is_some() => Self::Ended {
                report: report.clone(),
                last: Some(last),
            },
            (_, Some(until_ms)) if stop.reason == Some(StopReason::Sleeping) => {
                Self::Sleeping { until_ms }
            }
            _ => Self::Open,
        }
    }
}

impl StoredRun {
    /// An open run without a request, which gets its position when it is stored.
    pub(crate) fn new(id: String, graph: String, kind: RunKind, ready_ms: u64) -> Self {
        Self {
            id,
            graph,
            kind,
            position: 0,
            created_micros: clock::to_micros(SystemTime::now()),
            ready_ms,
            is_delayed: false,
            metadata: None,
            options: CallOptions::default(),
            request: None,
            stage: Stage::Open,
            after: None,
            parked_until_ms: None,
            cancel: None,
            is_deleted: false,
        }
    }

    pub(crate) fn end(&self) -> Option<&RunEnd> {
        match &self.stage {
            Stage::Ended { report, .. } => report.end.as_ref(),
            _ => None,
        }
    }

    pub(crate) fn has_expired(&self, now_ms: u64) -> bool {
        self.end().is_some_and(|end| end.expires_ms <= now_ms)
    }

    /// Whether the row has the last word on the run. It has not if one worker failed to begin the
    /// run, because another, of another deploy, may have begun it at that very moment.
    pub(crate) fn is_final(&self) -> bool {
        let never_began = matches!(self.stage, Stage::Ended { last: None, .. });
        self.end().is_some() && !(never_began && self.status() == RunStatus::Failed)
    }

    /// The status as far as the row knows it, which takes a running run for a queued one.
    pub(crate) fn status(&self) -> RunStatus {
        match (&self.stage, self.end().map(|end| &end.outcome)) {
            (Stage::Sleeping { .. }, _) => RunStatus::Sleeping,
            (_, None) => RunStatus::Queued,
            (_, Some(RunOutcome::Done)) => RunStatus::Done,
            (_, Some(RunOutcome::Paused(_))) => RunStatus::Paused,
            (_, Some(RunOutcome::Failed(_))) => RunStatus::Failed,
            (_, Some(RunOutcome::Cancelled)) => RunStatus::Cancelled,
            (_, Some(RunOutcome::RolledBack)) => RunStatus::RolledBack,
        }
    }

    /// The error that the run ended with, if it did.
    pub(crate) fn error(&self) -> Option<Error> {
        let how = match &self.end()?.outcome {
            RunOutcome::Done | RunOutcome::Paused(_) => return None,
            RunOutcome::Failed(error) => return Some(error.to_error()),
            RunOutcome::RolledBack => "was rolled back, so the thread has nothing of it",
            RunOutcome::Cancelled if self.after.is_none() => "was cancelled before it began",
            RunOutcome::Cancelled => "was cancelled; the steps that it had finished are kept",
        };
        let message = format!("the run {:?} {how}", self.id);
        Some(Error::new(ErrorKind::Cancelled, message))
    }

    pub(crate) fn key(&self, thread: &ThreadId) -> String {
        tags::of_thread(tags::RUNS, thread) + &tags::number(self.position)
    }

    /// Its place in the lists of all threads' runs.
    pub(crate) fn place(&self, thread: &ThreadId) -> String {
        let time = tags::descending(self.created_micros);
        time + &tags::text(thread.as_str()) + &tags::descending(self.position)
    }

    pub(super) fn tags(&self, thread: &ThreadId) -> Vec<String> {
        let newest_first = tags::descending(self.position);
        let mut all = vec![
            tags::of_thread(tags::RUNS, thread) + &newest_first,
            tags::runs_named(thread, &self.id) + &newest_first,
            tags::runs_in(self.status().name()) + &self.place(thread),
        ];
        if let Some(end) = self.end() {
            let time = tags::number(end.expires_ms);
            all.push(format!("{}{time}{}", tags::EXPIRIES, self.key(thread)));
            return all;
        }
        let (ready_ms, due_ms) = match (self.cancel, &self.stage) {
            (Some(_), _) => (URGENT, URGENT),
            (None, Stage::Sleeping { until_ms }) => (self.ready_ms, *until_ms),
            (None, _) => (
                self.ready_ms,
                self.parked_until_ms.unwrap_or(0).max(self.ready_ms),
            ),
        };
        let position = tags::number(self.position);
        let delayed = if self.is_delayed { tags::DELAYED } else { "" };
        all.push(tags::open_runs(thread) + &position + &tags::number(ready_ms) + delayed);
        all.push(
            tags::due(&self.graph)
                + &tags::number(due_ms)
                + &tags::text(thread.as_str())
                + &position,
        );
        all
    }
}
