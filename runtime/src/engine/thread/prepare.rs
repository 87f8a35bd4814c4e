//! Loads a thread, puts a run where the call starts, and queues the call's first records.
//!
//! Nothing is committed here and no node runs. So a call that is refused leaves its thread as it
//! was, and one that loses the race for the claim can simply be prepared again.

use std::{collections::HashMap, mem, sync::Arc};

use super::{
    Threads, given_up,
    jump::{Onward, refuse_workers, start_without_input},
    load::LoadedThread,
    request::CallRequest,
    reservation::Reservation,
    resume::{RecoveryTry, resume_mark, stop_kept_by_update},
    unknown_thread,
};
use crate::{
    engine::{
        batch::{apply_finished, finished},
        ctx::{
            answer::{Answer, QuestionTypes},
            question::PendingQuestion,
        },
        executor::{
            GraphRun, RunRole,
            chain::{ChainTip, ChainWriter},
            event::ExecutorEvent,
            inputs::Beginning,
            output::TaskOutput,
        },
        graph::topology::{START, Topology},
    },
    error::{Error, ErrorKind},
    state::{GraphState, ops::Tracked},
    storage::{
        checkpoint::{Head, Status, ThreadId},
        log::writer::LogWriter,
        record::{
            Fact, Note, Source, StoredFrontier,
            mark::{Mark, StopMark},
            metadata,
        },
    },
    util::{id::random, sync::lock},
};

/// What a call does to its thread.
#[derive(Clone)]
pub(crate) enum Action<S: GraphState> {
    Input {
        input: S::Update,
        refuse_if_paused: bool,
    },
    Resume(Vec<Answer>),
    Recover,
    /// Runs again from the checkpoint with this id.
    Replay(u64),
    Update {
        update: S::Update,
        onward: Onward,
        at: Option<u64>,
    },
}

impl<S: GraphState> Action<S> {
    /// Refuses a `start_at` or a `go_to` that cannot be followed. That does not depend on the
    /// thread, so the call need not wait for it first.
    pub(super) fn check_jump<C>(&self, request: &CallRequest<S, C>) -> Result<(), Error> {
        let topology = request.program.topology();
        let start_at = &request.settings.start_at;
        match self {
            Self::Input { .. } => refuse_workers(start_at, topology),
            Self::Update { onward, .. } => onward.check(topology),
            _ if start_at.is_empty() => Ok(()),
            _ => Err(start_without_input()),
        }
    }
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
}

impl<S: GraphState> Threads<S> {
    pub(super) async fn prepare<C: Send + Sync + 'static>(
        &self,
        thread: &ThreadId,
        head: Option<Head>,
        action: Action<S>,
        request: &CallRequest<S, C>,
        has_stopped_rival: bool,
    ) -> Result<PreparedCall<S, C>, Error> {
        metadata::check(&request.settings.metadata)?;
        let status = head.map_or(Status::Done, |head| head.status);
        if matches!(action, Action::Recover) && status != Status::Abandoned {
            let message = "it has no dead runner, so there is nothing to recover";
            return Err(Error::new(ErrorKind::NotAbandoned, message));
        }
        let log = LogWriter::new(self.checkpointer.clone(), thread.clone(), head, self.lease);
        let mut loaded = self.take(thread, head).await?;

        let is_resume = matches!(action, Action::Resume(_) | Action::Recover);
        let mut dropped = Vec::new();
        if !is_resume {
            let open = loaded.journal.open_questions();
            dropped.extend(open.iter().map(|open| PendingQuestion::new(open.question)));
        }
        let withdrawn = loaded.journal.withdrawn_questions();
        dropped.extend(withdrawn.into_iter().map(PendingQuestion::new));

        // Time travel starts from an earlier checkpoint, and appends to the same log.
        let newest = loaded.tip;
        let mut replayed_input = None;
        if let Action::Replay(id) | Action::Update { at: Some(id), .. } = action {
            let reader = self.reader(thread, head.ok_or_else(unknown_thread)?);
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
            kept_stop = stop_kept_by_update(&loaded.journal, status);
        }
        if let Some(mut head) = head.filter(|_| is_unfinished && is_resume) {
            // A takeover goes on from a running call. If that has paused since, this caller has not
            // seen the pause.
            if has_stopped_rival {
                head.status = Status::Running;
            }
            self.mark_resume(head, &log, &mut loaded, request).await?;
        }

        let builder = RunBuilder {
            request,
            log: log.clone(),
            loaded,
        };
        let mut run = match action {
            Action::Input {
                input,
                refuse_if_paused,
            } => builder.new_input(input, refuse_if_paused),
            Action::Resume(_) if newest.id == 0 => Err(unknown_thread()),
            Action::Resume(answers) => builder.resume(&answers, &self.questions),
            Action::Recover => builder.resume(&[], &self.questions),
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
        let mut recovery = RecoveryTry::Ordinary;
        if is_resume && status == Status::Abandoned {
            recovery = self.recovery_try(lock(&run.call().journal).recoveries);
        }
        Ok(PreparedCall {
            run,
            log,
            dropped,
            recovery,
            kept_stop,
            reservation: None,
        })
    }

    /// Queues the mark that passes the reported breakpoints, and fetches what the run needs to
    /// heed the others.
    async fn mark_resume<C>(
        &self,
        head: Head,
        log: &LogWriter,
        loaded: &mut LoadedThread<S>,
        request: &CallRequest<S, C>,
    ) -> Result<(), Error> {
        if let Some(mark) = resume_mark(&loaded.journal, head.status) {
            let note = Mark::Resumed(mark).to_note()?;
            log.append(note.encode()?);
            loaded.journal.add_note(note);
        }
        // After a step of several nodes, only the checkpoint's writes say which they were.
        if loaded.latest.ran.is_none()
            && !loaded.journal.is_past_breakpoints()
            && !request.settings.interrupt_after.is_empty()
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

type Built<S, C> = Result<Box<GraphRun<S, C>>, Error>;

/// Makes a run from a loaded thread, with one method for each [`Action`].
struct RunBuilder<'a, S: GraphState, C> {
    request: &'a CallRequest<S, C>,
    log: Arc<LogWriter>,
    loaded: LoadedThread<S>,
}

impl<S: GraphState, C: Send + Sync + 'static> RunBuilder<'_, S, C> {
    fn new_input(mut self, input: S::Update, refuse_if_paused: bool) -> Built<S, C> {
        if refuse_if_paused && !self.loaded.latest.next.tasks.is_empty() {
            let message = "it has steps left, which new input would drop; resume it or answer its \
                           questions first";
            return Err(Error::new(ErrorKind::ThreadPaused, message));
        }
        let start_at = &self.request.settings.start_at;
        if !start_at.is_empty() {
            return self.enter_at(start_at, input);
        }
        let mut beginning = Beginning::Stored;
        if self.loaded.tip.id == 0 {
            beginning = Beginning::Fresh;
            // This makes a thread's first input step -1, and its first node step 1.
            self.loaded.latest.step = -2;
        }
        let finished = self.finished_tasks()?;
        let parts = given_up::kept_writes(self.request.program.types(), &self.loaded)?;
        let mut run = self.build(random());
        run.keep_parts(parts)?;
        run.announce_input(finished)?;
        run.enter(input, beginning, Source::Loop)?;
        Ok(run)
    }

    /// Gives up all that was due or waiting, as new input does, and makes `nodes` due.
    fn enter_at(self, nodes: &[usize], input: S::Update) -> Built<S, C> {
        let finished = self.finished_tasks()?;
        let parts = given_up::kept_writes(self.request.program.types(), &self.loaded)?;
        let mut run = self.build(random());
        run.keep_parts(parts)?;
        run.enter_at(nodes, input, finished)?;
        Ok(run)
    }

    fn resume(mut self, answers: &[Answer], types: &QuestionTypes) -> Built<S, C> {
        let mut open = HashMap::new();
        for asked in self.loaded.journal.open_questions() {
            open.insert(asked.question.id.as_str(), asked);
        }
        let mut notes = Vec::with_capacity(answers.len());
        for answer in answers {
            let id = answer.id.clone();
            let asked = open
                .remove(id.as_str())
                .ok_or_else(|| unknown_question(&id))?;
            let answer = answer.check(&PendingQuestion::new(asked.question), types)?;
            let fact = Fact::Answered {
                task: asked.task,
                id,
                answer,
            };
            notes.push(Note {
                path: asked.path,
                fact,
            });
        }
        for note in notes {
            self.log.append(note.encode()?);
            self.loaded.journal.add_note(note);
        }
        let mut latest = self.loaded.latest.header();
        latest.writes = mem::take(&mut self.loaded.latest.writes);
        let mut run = self.build(latest.run);
        run.resume(&latest)?;
        Ok(run)
    }

    /// `input` is the one that was due at the checkpoint, if any was.
    fn replay(mut self, is_newest: bool, input: Option<S::Update>) -> Built<S, C> {
        let latest = &mut self.loaded.latest;
        let next = latest.next.clone();
        let is_after_start = latest.is_after_start();
        let run_id = random();
        // An update or a fork at the end of the log is a new branch already, and needs no copy.
        let is_fresh_branch = is_newest && matches!(latest.source, Source::Update | Source::Fork);
        if is_fresh_branch {
            latest.run = run_id;
        }
        let mut run = self.build(run_id);
        run.restore(&next)?;
        if is_fresh_branch {
            run.task().note(Fact::Restarted { run: run_id })?;
        } else {
            run.fork(input.is_some())?;
        }
        if is_after_start {
            run.task().scope.mark_first_step();
        }
        if let Some(input) = input {
            run.enter(input, Beginning::Stored, Source::Loop)?;
        }
        Ok(run)
    }

    fn update(self, update: S::Update, as_node: Option<usize>) -> Built<S, C> {
        let topology = self.topology();
        let latest = &self.loaded.latest;
        let ran_last = if latest.next.input {
            Some(START)
        } else {
            latest.ran.as_deref().and_then(|ran| topology.find(ran))
        };
        let node = as_node
            .or(ran_last)
            .ok_or_else(|| ambiguous("several nodes ran last, or none did"))?;
        let finished = self.finished_tasks()?;
        if as_node.is_none() && !finished.is_empty() {
            return Err(ambiguous(
                "part of the step has finished, and would run again",
            ));
        }
        let was_unfinished = !latest.next.tasks.is_empty();
        let waiting = self.waiting();
        let parts = given_up::finished_parts(&self.loaded)?;

        let mut run = self.build(random());
        run.restore(&waiting)?;
        run.keep_parts(parts)?;
        run.update_as(node, update, finished)?;

        // A router may well decide that the update ends the run. Without one, nobody has decided
        // so.
        let ends_early = was_unfinished && run.is_finished() && !topology.exits(node).has_router;
        if as_node.is_none() && ends_early {
            let name = topology.name_of(node);
            return Err(ambiguous(&format!(
                "as `{name}`, the update would end the run early"
            )));
        }
        Ok(run)
    }

    fn go_to(self, nodes: &[usize], update: S::Update) -> Built<S, C> {
        let finished = self.finished_tasks()?;
        let waiting = self.waiting();
        let parts = given_up::kept_by_jump(self.request.program.types(), &self.loaded, nodes)?;

        let mut run = self.build(random());
        run.restore(&waiting)?;
        run.keep_parts(parts)?;
        run.update_to(nodes, update, finished)?;
        Ok(run)
    }

    /// An update replaces the due tasks. Joins and deferred nodes go on waiting.
    fn waiting(&self) -> StoredFrontier {
        StoredFrontier {
            tasks: Vec::new(),
            ..self.loaded.latest.next.clone()
        }
    }

    fn topology(&self) -> &'static Topology {
        self.request.program.topology()
    }

    /// A run after the loaded checkpoint, with nothing due yet. Its tasks' ids derive from
    /// `run_id`.
    fn build(self, run_id: u64) -> Box<GraphRun<S, C>> {
        let LoadedThread {
            state,
            tip,
            latest,
            journal,
        } = self.loaded;
        let step = latest.step.saturating_add(1);
        let ctx = self
            .request
            .root_ctx(Some(self.log.clone()), journal, run_id, step);
        let role = RunRole::Thread(ChainWriter::new(self.log, tip, latest));
        GraphRun::new(self.request.program.clone(), state, ctx, role)
    }

    /// The finished tasks of the begun step, unless their writes are bound to be refused.
    fn finished_tasks(&self) -> Result<Vec<TaskOutput<S>>, Error> {
        let LoadedThread {
            state,
            latest,
            journal,
            ..
        } = &self.loaded;
        let mut outputs = Vec::new();
        let mut trial = Tracked::new(state.value.clone());
        if apply_finished(&mut trial, &latest.next, journal)? {
            for (name, result) in finished(&latest.next, journal) {
                let node = self.topology().stored_node(name)?;
                outputs.push(TaskOutput::restore(node, result, self.topology())?);
            }
        }
        Ok(outputs)
    }
}

fn ambiguous(reason: &str) -> Error {
    let message = format!(
        "{reason}; say which node the update acts as with `as_node`, or which runs next with \
         `go_to`"
    );
    Error::new(ErrorKind::AmbiguousUpdate, message)
}

fn unknown_question(id: &str) -> Error {
    let message = format!(
        "no question with the id {id:?} is pending: it was answered or dropped, or belongs to \
         another thread; read the open ones from `state()`"
    );
    Error::new(ErrorKind::UnknownQuestion, message)
}
