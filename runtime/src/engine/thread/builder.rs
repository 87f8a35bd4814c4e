//! Puts a run where its call starts, and queues the call's first records.

use std::{mem, sync::Arc};

use super::{given_up, load::LoadedThread, request::CallRequest, resume::changed_metadata};
use crate::{
    engine::{
        batch::{apply_finished, finished},
        call::CallSettings,
        executor::{GraphRun, RunRole, chain::ChainWriter, inputs::Beginning, output::TaskOutput},
        graph::topology::{START, Topology},
    },
    error::{Error, ErrorKind},
    state::{GraphState, ops::Tracked},
    storage::{
        log::writer::LogWriter,
        record::{
            Fact, Note, Source, StoredFrontier,
            mark::{Mark, ResumeMark},
        },
    },
    util::id::random,
};

type Built<S, C> = Result<Box<GraphRun<S, C>>, Error>;

/// Makes a run from a loaded thread, with one method for each [`Action`](super::Action).
pub(super) struct RunBuilder<'a, S: GraphState, C> {
    pub(super) request: &'a CallRequest<S, C>,
    pub(super) settings: CallSettings,
    pub(super) log: Arc<LogWriter>,
    pub(super) loaded: LoadedThread<S>,
}

impl<S: GraphState, C: Send + Sync + 'static> RunBuilder<'_, S, C> {
    pub(super) fn new_input(mut self, input: S::Update, refuse_if_paused: bool) -> Built<S, C> {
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
        } else if self.loaded.latest.step == -1 {
            // The input takes the place of the thread's first.
            beginning = Beginning::Fresh;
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
    pub(super) fn enter_at(self, nodes: &[usize], input: S::Update) -> Built<S, C> {
        let finished = self.finished_tasks()?;
        let parts = given_up::kept_writes(self.request.program.types(), &self.loaded)?;
        let mut run = self.build(random());
        run.keep_parts(parts)?;
        run.enter_at(nodes, input, finished)?;
        Ok(run)
    }

    /// `notes` are the answers that the call brings, the clock's included.
    pub(super) fn resume(mut self, notes: Vec<Note>) -> Built<S, C> {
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
    pub(super) fn replay(mut self, is_newest: bool, input: Option<S::Update>) -> Built<S, C> {
        let latest = &mut self.loaded.latest;
        let next = latest.next.clone();
        let is_after_start = latest.is_after_start();
        let earlier_metadata = latest.metadata.clone();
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
            // No checkpoint of this call says yet whose call it is.
            let stored = run.call().settings.stored_metadata.as_deref();
            if let Some(metadata) = changed_metadata(earlier_metadata.as_deref(), stored) {
                let mark = ResumeMark {
                    metadata: Some(metadata),
                    ..ResumeMark::default()
                };
                run.task().note(Mark::Resumed(mark).to_note()?.fact)?;
            }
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

    pub(super) fn update(self, update: S::Update, as_node: Option<usize>) -> Built<S, C> {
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

    pub(super) fn go_to(self, nodes: &[usize], update: S::Update) -> Built<S, C> {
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
    pub(super) fn build(self, run_id: u64) -> Box<GraphRun<S, C>> {
        let LoadedThread {
            state,
            tip,
            latest,
            journal,
        } = self.loaded;
        let step = latest.step.saturating_add(1);
        let ctx =
            self.request
                .root_ctx(self.settings, Some(self.log.clone()), journal, run_id, step);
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
