//! Loads a thread, and makes the call ready that is to claim it.
//!
//! Nothing of the call is committed here and no node runs. So a call that is refused leaves its
//! thread as it was, and one that loses the race for the claim can simply be prepared again.

use std::sync::Arc;

use super::{
    Action, Threads,
    admission::{Admission, Admitted},
    amend::records_of_step,
    answers::{answer_notes, timer_notes},
    builder::RunBuilder,
    busy::busy,
    load::LoadedThread,
    request::CallRequest,
    reservation::Reservation,
    resume::{RecoveryTry, changed_metadata, resume_mark, stop_kept_by_update},
    unknown_thread,
};
use crate::{
    engine::{
        call::CallSettings,
        ctx::question::PendingQuestion,
        executor::{GraphRun, chain::ChainTip, event::ExecutorEvent},
    },
    error::{Error, ErrorKind},
    state::GraphState,
    storage::{
        catalog::run::StoredRun,
        checkpoint::{Head, Status, ThreadId},
        log::writer::{LogRole, LogWriter},
        record::{
            call::RunReport,
            mark::{Mark, StopMark},
            metadata,
        },
        runs::{cancel::stop_last_call, standing::Standing},
    },
    util::sync::lock,
};

#[allow(clippy::large_enum_variant, reason = "it is unpacked at once")]
pub(super) enum Prepared<S: GraphState, C> {
    Call(PreparedCall<S, C>),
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
pub(super) struct PreparedCall<S: GraphState, C> {
    pub(super) run: Box<GraphRun<S, C>>,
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

impl<S: GraphState> Threads<S> {
    pub(super) async fn prepare<C: Send + Sync + 'static>(
        &self,
        thread: &ThreadId,
        head: Option<Head>,
        mut action: Action<S>,
        request: &CallRequest<S, C>,
        has_stopped_rival: bool,
    ) -> Result<Prepared<S, C>, Error> {
        metadata::check(&request.settings.metadata)?;
        let version = head.map(|head| head.version);
        if request
            .assignment()
            .is_some_and(|assignment| assignment.version != version)
        {
            return Err(busy());
        }
        let status = head.map_or(Status::Done, |head| head.status);
        if matches!(action, Action::Recover) && status != Status::Abandoned {
            let message = "it has no dead runner, so there is nothing to recover";
            return Err(Error::new(ErrorKind::NotAbandoned, message));
        }
        let loaded = self.take(thread, head).await?;
        let mut admitted = match self.admit(thread, head, &loaded, &action, request).await? {
            Admission::Admitted(admitted) => admitted,
            Admission::Repeat(ended) => return Ok(Prepared::Repeat(ended)),
            Admission::Queued => return Ok(Prepared::Queued),
            Admission::Again => return Ok(Prepared::Again),
        };
        if admitted.finishes_repeat {
            action = Action::GoOn;
        }
        let supersedes = admitted.supersedes.take();
        let takes_thread = admitted.takes_thread;
        // A takeover goes on from a running call. If that has paused since, this caller has not seen
        // the pause.
        let mut seen = head;
        if let Some(head) = seen
            .as_mut()
            .filter(|_| has_stopped_rival && action.resumes())
        {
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
        let is_recovery = action.resumes() && status == Status::Abandoned;
        let mut call = self
            .build_call(log, seen, loaded, action, admitted, request)
            .await?;
        if is_recovery {
            call.recovery = self.recovery_try(lock(&call.run.call().journal).recoveries);
        }

        // These come last, so that a call which is refused does neither.
        if takes_thread {
            Box::pin(self.catalog.take_card(thread)).await?;
        }
        if let Some(standing) = supersedes {
            if standing.asleep_until_ms().is_some() {
                return Ok(Prepared::EndsSleep(standing));
            }
            Box::pin(stop_last_call(&self.catalog, thread, &standing)).await?;
            return Ok(Prepared::Again);
        }
        Ok(Prepared::Call(call))
    }

    async fn build_call<C: Send + Sync + 'static>(
        &self,
        log: Arc<LogWriter>,
        head: Option<Head>,
        mut loaded: LoadedThread<S>,
        action: Action<S>,
        admitted: Admitted,
        request: &CallRequest<S, C>,
    ) -> Result<PreparedCall<S, C>, Error> {
        let Admitted {
            settings, report, ..
        } = admitted;
        let mut dropped = Vec::new();
        if !action.resumes() {
            let open = loaded.journal.open_questions();
            dropped.extend(open.iter().map(|open| PendingQuestion::new(open.question)));
        }
        let withdrawn = loaded.journal.withdrawn_questions();
        dropped.extend(withdrawn.into_iter().map(PendingQuestion::new));

        // Time travel starts from an earlier checkpoint, and appends to the same log.
        let newest = loaded.tip;
        let earlier = match action {
            Action::Replay(id) | Action::Update { at: Some(id), .. } => Some(id),
            // Input at the newest checkpoint is an ordinary turn, which keeps what tasks have done.
            Action::Input { at, .. } => at.filter(|id| *id != newest.id),
            Action::Amend(ref amendment) => amendment.at,
            _ => None,
        };
        let mut replayed_input = None;
        if let Some(id) = earlier {
            let reader = self.reader(log.thread(), head.ok_or_else(unknown_thread)?);
            loaded = self.migrated(reader.at(id).await?)?;
            loaded.tip = branch_from(loaded.tip, newest);
            if loaded.latest.next.input && matches!(action, Action::Replay(_)) {
                replayed_input = Some(reader.input_after::<S>(id).await?);
            }
        }
        loaded.state.reset_transient();

        let is_unfinished = !loaded.latest.next.tasks.is_empty();
        let mut kept_stop = None;
        if matches!(&action, Action::Update { onward, .. } if onward.is_jump()) {
            // No pause before the chosen nodes has been reported, so this mark passes none.
            kept_stop = Some(StopMark::default());
        } else if is_unfinished && matches!(action, Action::Update { at: None, .. }) {
            let status = head.map_or(Status::Done, |head| head.status);
            kept_stop = stop_kept_by_update(&loaded.journal, status);
        }
        if let Action::Amend(amendment) = &action
            && !amendment.goes_to_end
        {
            let mut carried = Vec::new();
            if let Some(head) = head.filter(|_| earlier.is_none() && is_unfinished) {
                let reader = self.reader(log.thread(), head);
                carried = Box::pin(records_of_step::<S>(&reader, newest.id)).await?;
            }
            let builder = RunBuilder {
                request,
                settings: settings.clone(),
                log: log.clone(),
                loaded,
            };
            loaded = builder.amend(amendment, carried)?;
        }
        let mut notes = Vec::new();
        if action.resumes() {
            if newest.id == 0 && matches!(action, Action::Resume(_)) {
                return Err(unknown_thread());
            }
            let assigned = request.assignment().map(|assignment| assignment.as_of_ms);
            let as_of_ms = assigned.unwrap_or_else(|| self.catalog.clock.now_ms());
            if !action.answers().is_empty() {
                notes = answer_notes(&loaded.journal, action.answers(), &self.questions, as_of_ms)?;
            }
            notes.extend(timer_notes(&loaded.journal, as_of_ms));
            if let Some(head) = head.filter(|_| newest.id != 0) {
                self.mark_resume(head, &log, &mut loaded, &action, &settings)
                    .await?;
            }
        }

        let builder = RunBuilder {
            request,
            settings,
            log: log.clone(),
            loaded,
        };
        let mut run = match action {
            Action::Input {
                input,
                refuse_if_paused,
                ..
            } => builder.new_input(input, refuse_if_paused),
            Action::Amend(amendment) if amendment.goes_to_end => {
                builder.enter_at(&[], amendment.update)
            }
            Action::Resume(_) | Action::Amend(_) | Action::Recover | Action::GoOn => {
                builder.resume(notes)
            }
            Action::Replay(id) => builder.replay(id == newest.id, replayed_input),
            Action::Update { update, onward, .. } if onward.goes_to_end => {
                builder.enter_at(&[], update)
            }
            Action::Update { update, onward, .. } if onward.is_jump() => {
                builder.go_to(&onward.go_to, update)
            }
            Action::Update { update, onward, .. } => builder.update(update, onward.as_node),
        }?;
        if !dropped.is_empty() {
            run.report(ExecutorEvent::QuestionsDropped(dropped.clone()));
        }
        Ok(PreparedCall {
            run,
            log,
            dropped,
            recovery: RecoveryTry::Ordinary,
            kept_stop,
            reservation: None,
            report,
        })
    }

    /// Queues the mark that says whose call this is and passes the reported breakpoints, and
    /// fetches what the run needs to heed the others.
    async fn mark_resume(
        &self,
        head: Head,
        log: &LogWriter,
        loaded: &mut LoadedThread<S>,
        action: &Action<S>,
        settings: &CallSettings,
    ) -> Result<(), Error> {
        let is_unfinished = !loaded.latest.next.tasks.is_empty();
        let mut mark = resume_mark(&loaded.journal, head.status).filter(|_| is_unfinished);
        if let Some(mark) = mark.as_mut().filter(|_| matches!(action, Action::GoOn)) {
            mark.passed.clear();
        }
        let earlier = loaded.journal.call_metadata(&loaded.latest);
        let changed = changed_metadata(earlier, settings.stored_metadata.as_deref());
        // A resume of a finished thread does nothing, so only a run's needs to be remembered. A run
        // always gets a mark, because the numbers of its kept events start from that record.
        if log.is_of_run() || (is_unfinished && changed.is_some()) {
            mark.get_or_insert_default().metadata = changed;
        }
        if let Some(mark) = mark {
            let note = Mark::Resumed(mark).to_note()?;
            log.append(note.encode()?);
            loaded.journal.add_note(note);
        }
        // After a step of several nodes, only the checkpoint's writes say which they were.
        if is_unfinished
            && loaded.latest.ran.is_none()
            && !matches!(action, Action::Amend(_))
            && !loaded.journal.is_past_breakpoints()
            && !settings.interrupt_after.is_empty()
        {
            let reader = self.reader(log.thread(), head);
            loaded.latest.writes = reader.checkpoint(loaded.tip.id).await?.writes;
        }
        Ok(())
    }
}

/// The tip that makes `earlier` the parent of the thread's next checkpoint.
fn branch_from(earlier: ChainTip, newest: ChainTip) -> ChainTip {
    // Loading reads from the base to the end of the log. An older base would make that longer, so
    // the branch gets a new snapshot instead.
    let base = if earlier.base == newest.base {
        newest.base
    } else {
        0
    };
    ChainTip {
        id: earlier.id,
        base,
        ..newest
    }
}
