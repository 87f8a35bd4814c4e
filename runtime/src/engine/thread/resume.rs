//! What a call takes from the one before it: the breakpoints that were reported, and the count of
//! recoveries.

use super::{
    Threads,
    answers::{answer_notes, timer_notes},
    request::Terms,
};
use crate::{
    engine::{call::CallSettings, ctx::answer::Answer},
    error::{Error, ErrorKind},
    storage::{
        checkpoint::{Head, Status},
        log::writer::LogWriter,
        record::{
            Checkpoint, Note,
            journal::Journal,
            mark::{GraphPath, Mark, ResumeMark, StopMark, StopReason},
        },
    },
    util::future::BoxFuture,
};

/// Where a call stands among the recoveries that its thread is allowed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RecoveryTry {
    NoRecovery,
    /// Another may follow.
    Ordinary,
    /// Earlier ones died here, and no other will follow.
    Last,
    /// The call claims the thread only to leave it failed.
    TooMany,
}

impl Threads {
    pub(super) fn recovery_try(&self, recoveries: u32) -> RecoveryTry {
        if recoveries > self.max_recoveries {
            RecoveryTry::TooMany
        } else if recoveries == self.max_recoveries && recoveries > 1 {
            RecoveryTry::Last
        } else {
            RecoveryTry::Ordinary
        }
    }

    pub(super) fn too_many_recoveries(&self) -> Error {
        let message = format!(
            "its runner died, and so did {} recoveries in a row that stored nothing new, so a node \
             that is due may be killing its process; `resume` the thread once that is mended, or \
             raise `with_max_recoveries`",
            self.max_recoveries
        );
        Error::new(ErrorKind::RecoveryLimit, message)
    }
}

/// A call that goes on with its thread's begun step.
pub(super) struct Resume<'a> {
    pub(super) threads: &'a Threads,
    pub(super) log: &'a LogWriter,
    pub(super) settings: &'a CallSettings,
    pub(super) has_seen_pause: bool,
    pub(super) is_amended: bool,
}

impl Resume<'_> {
    /// The notes that store the call's `answers`, and those of the clock.
    pub(super) fn notes(
        &self,
        journal: &Journal,
        answers: &[Answer],
        terms: &Terms,
    ) -> Result<Vec<Note>, Error> {
        let as_of_ms = match &terms.assignment {
            Some(assignment) => assignment.as_of_ms,
            None => self.threads.catalog.clock.now_ms(),
        };
        let mut notes = Vec::new();
        if !answers.is_empty() {
            notes = answer_notes(journal, answers, &self.threads.questions, as_of_ms)?;
        }
        notes.extend(timer_notes(journal, as_of_ms));
        Ok(notes)
    }

    /// Queues the mark that says whose call this is and passes the reported breakpoints, and
    /// fetches what the run needs to heed the others. `latest` is the checkpoint `id`.
    pub(super) fn mark<'a>(
        &'a self,
        head: Head,
        id: u64,
        latest: &'a mut Checkpoint,
        journal: &'a mut Journal,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            let is_unfinished = !latest.next.tasks.is_empty();
            let mut mark = resume_mark(journal, head.status).filter(|_| is_unfinished);
            if let Some(mark) = mark.as_mut().filter(|_| !self.has_seen_pause) {
                mark.passed.clear();
            }
            let earlier = journal.call_metadata(latest);
            let changed = changed_metadata(earlier, self.settings.stored_metadata.as_deref());
            // A resume of a finished thread does nothing, so only a run's needs to be remembered. A run
            // always gets a mark, because the numbers of its kept events start from that record.
            if self.log.is_of_run() || (is_unfinished && changed.is_some()) {
                mark.get_or_insert_default().metadata = changed;
            }
            if let Some(mark) = mark {
                let note = Mark::Resumed(mark).to_note()?;
                self.log.append(note.encode()?);
                journal.add_note(note);
            }
            // After a step of several nodes, only the checkpoint's writes say which they were.
            if is_unfinished
                && latest.ran.is_none()
                && !self.is_amended
                && !journal.is_past_breakpoints()
                && !self.settings.interrupt_after.is_empty()
            {
                let reader = self.threads.reader(self.log.thread(), head);
                latest.writes = reader.checkpoint(id).await?.writes;
            }
            Ok(())
        })
    }
}

/// The mark with which a resume claims a thread in `status`, unless it would say nothing.
fn resume_mark(journal: &Journal, status: Status) -> Option<ResumeMark> {
    let mut mark = ResumeMark {
        passed: reported_breakpoints(journal, status),
        ..ResumeMark::default()
    };
    if status == Status::Abandoned {
        mark.recoveries = journal.recoveries.saturating_add(1);
    }
    // An earlier failure must not pass for this call's, if this one fails to store its own.
    let hides_failure = status == Status::Failed && journal.stop.is_some();
    (!mark.passed.is_empty() || mark.recoveries > 0 || hides_failure).then_some(mark)
}

/// What a mark must hold for a call whose stored metadata is `own`, if the log says `earlier`.
pub(super) fn changed_metadata(earlier: Option<&str>, own: Option<&str>) -> Option<String> {
    const NONE: &str = "{}";
    let own = own.unwrap_or(NONE);
    (own != earlier.unwrap_or(NONE)).then(|| own.to_owned())
}

/// The graphs whose pause at a breakpoint is stored.
fn reported_breakpoints(journal: &Journal, status: Status) -> Vec<GraphPath> {
    if !status.is_paused() {
        return Vec::new();
    }
    match &journal.stop {
        Some(stop) => stop.breakpoints.clone(),
        // The first release stored a pause as its status alone, and a fork still does.
        None => journal.graphs_between_steps(),
    }
}

/// The mark that an update of an unfinished thread leaves, so that a resume passes a breakpoint
/// after the update only if a pause was reported at the checkpoint before it.
pub(super) fn stop_kept_by_update(journal: &Journal, status: Status) -> Option<StopMark> {
    let unmarked = StopMark::default();
    let stop = match &journal.stop {
        _ if !status.is_paused() => &unmarked,
        Some(stop) => stop,
        None => return None,
    };
    // The update replaces the begun step, with its questions and subgraphs.
    let passes = journal.is_passed
        || !stop.breakpoints.is_empty()
        || stop.reason == Some(StopReason::Question);
    Some(StopMark {
        reason: stop.reason,
        breakpoints: Vec::from_iter(passes.then(GraphPath::new)),
        ..StopMark::default()
    })
}
