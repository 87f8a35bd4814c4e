//! One graph's run within a call: which step is live, and what its tasks have recorded.

use std::{
    any::Any,
    collections::{HashMap, HashSet},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicI64, Ordering::Relaxed},
    },
};

use serde::Serialize;

use super::Call;
use crate::{
    engine::event::{Meter, NodePath, Origin},
    error::{Error, ErrorKind},
    storage::record::{Checkpoint, Fact, Note, PathSegment, journal::Journal, steps::Steps},
    util::sync::lock,
};

/// Why a run paused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PauseReason {
    /// A node asked a question.
    Question,
    /// A node in `interrupt_before` is due.
    Before,
    /// A node in `interrupt_after` has run.
    After,
    /// [`Control::stop`](crate::Control::stop) was called.
    Stopped,
    /// [`Control::hand_over`](crate::Control::hand_over) was called.
    HandedOver,
    /// A node [sleeps](crate::Ctx::sleep). A worker goes on with the thread afterwards.
    Sleeping,
}

impl PauseReason {
    /// Chooses which of two reasons to report. The earlier variant wins.
    pub(crate) fn or(self, other: Option<Self>) -> Self {
        other
            .filter(|&other| (other as u8) < self as u8)
            .unwrap_or(self)
    }
}

/// The live step of a scope whose run has ended. No task has this step.
const CLOSED: i64 = i64::MIN;

/// The root graph's run, or one visit to a subgraph.
pub(crate) struct Scope {
    pub(crate) call: Arc<Call>,
    /// For a subgraph, the scope and the step of the task that runs it.
    parent: Option<(Arc<Scope>, i64)>,
    /// Where its records belong. It is empty for the root graph.
    pub(crate) path: Vec<PathSegment>,
    /// The tasks that lead here, outermost first, as events name them.
    pub(crate) origins: Arc<[Origin]>,
    /// Their nodes.
    pub(crate) nodes: NodePath,
    /// Counts the tokens of its models.
    pub(crate) meter: Arc<Meter>,
    /// The ids of its tasks derive from this.
    pub(crate) id: u64,
    /// Whether it may be resumed or retried, so that its progress must be recorded.
    pub(crate) is_recorded: bool,
    /// Only tasks of this step may add notes, so a task that outlives its step cannot write into
    /// the next one.
    live_step: AtomicI64,
    /// The step that follows `START`, if this call is at it or has passed it.
    first_step: AtomicI64,
    /// Whether this step has notes or attempts. Most steps have neither, and then take no lock.
    in_use: AtomicBool,
    /// By the task's index in the step.
    attempts: Mutex<HashMap<usize, Attempt>>,
    /// Where the graph lends a copy of its state to a subgraph: see `executor::spare`.
    pub(crate) loan: Mutex<Option<Box<dyn Any + Send>>>,
}

/// What one execution of a node has done so far. Unlike the journal it is never stored, and a retry
/// starts with an empty one.
#[derive(Default)]
pub(super) struct Attempt {
    /// How often each branch has called `interrupt`, `once` and the like.
    pub(super) calls: HashMap<String, u32>,
    /// How many of those calls have begun and not ended, if they can wait.
    pub(super) unfinished_calls: HashMap<String, u32>,
    pub(super) has_warned_of_order: bool,
    pub(super) met_questions: MetQuestions,
    pub(super) pause: Option<PauseReason>,
    pub(super) paused_branches: Vec<Arc<str>>,
    /// Each [`ErrorKind::GraphChanged`] that the node was handed, with its branch.
    pub(super) schema_mismatches: Vec<(Arc<str>, Error)>,
}

/// The stored questions that an attempt has asked again.
#[derive(Default)]
pub(crate) struct MetQuestions {
    pub(crate) keys: HashSet<String>,
    /// Whether one of them was first asked in another branch.
    pub(crate) has_moved: bool,
}

impl Scope {
    /// `run` is the id that the root graph's checkpoints will carry.
    pub(crate) fn root(call: Arc<Call>, run: u64, meter: Arc<Meter>) -> Self {
        Self {
            is_recorded: call.log.is_some(),
            call,
            parent: None,
            path: Vec::new(),
            origins: Arc::default(),
            nodes: NodePath::default(),
            meter,
            id: run,
            live_step: AtomicI64::new(0),
            first_step: AtomicI64::new(CLOSED),
            in_use: AtomicBool::new(true),
            attempts: Mutex::default(),
            loan: Mutex::default(),
        }
    }

    /// The scope of a subgraph that `owner`, one of this scope's tasks, runs.
    pub(super) fn child(
        self: &Arc<Self>,
        owner: Origin,
        segment: PathSegment,
        is_retried: bool,
    ) -> Self {
        // The subgraph's records go into this step's journal, which must be cleared afterwards.
        self.in_use.store(true, Relaxed);
        let id = owner.task_id().visit_id(&segment.visit);
        Self {
            parent: Some((self.clone(), owner.step())),
            path: self.path.iter().cloned().chain([segment]).collect(),
            nodes: NodePath::of(owner.path().to_names()),
            origins: self.origins.iter().cloned().chain([owner]).collect(),
            is_recorded: self.is_recorded || is_retried,
            ..Self::root(self.call.clone(), id, self.meter.inner())
        }
    }

    pub(crate) fn is_root(&self) -> bool {
        self.parent.is_none()
    }

    /// Makes `step` the live one, and keeps the journal that loading has left for it.
    pub(super) fn resume_step(&self, step: i64) {
        self.live_step.store(step, Relaxed);
    }

    /// Notes that the live step is the one that follows `START`.
    pub(crate) fn mark_first_step(&self) {
        self.first_step.store(self.live_step.load(Relaxed), Relaxed);
    }

    pub(crate) fn is_first_step(&self, step: i64) -> bool {
        self.first_step.load(Relaxed) == step
    }

    /// Makes `step` the live one, and forgets what the step before it has done.
    #[inline]
    pub(crate) fn begin_step(&self, step: i64) {
        self.live_step.store(step, Relaxed);
        if self.in_use.load(Relaxed) {
            self.forget_step();
        }
    }

    fn forget_step(&self) {
        self.in_use.store(false, Relaxed);
        lock(&self.attempts).clear();
        _ = self.with_journal(Journal::clear);
    }

    /// From now on nothing can be recorded here, nor in any subgraph below.
    pub(crate) fn close(&self) {
        self.live_step.store(CLOSED, Relaxed);
    }

    /// Whether its run is still going on, and so is each step that leads to it.
    fn is_open(&self) -> bool {
        self.live_step.load(Relaxed) != CLOSED
            && self
                .parent
                .as_ref()
                .is_none_or(|(parent, step)| parent.is_at(*step))
    }

    /// Whether tasks of `step` may still record anything.
    pub(super) fn is_at(&self, step: i64) -> bool {
        self.live_step.load(Relaxed) == step && self.is_open()
    }

    /// Runs `work` on the journal of this graph's current step.
    pub(crate) fn with_journal<T>(&self, work: impl FnOnce(&mut Journal) -> T) -> Result<T, Error> {
        let mut journal = lock(&self.call.journal);
        if !self.is_open() {
            return Err(task_ended());
        }
        Ok(work(journal.at(&self.path)))
    }

    /// Runs `work` on the steps of this subgraph, unless its run has ended.
    pub(crate) fn with_steps<T>(&self, work: impl FnOnce(&mut Steps) -> T) -> Option<T> {
        let mut journal = lock(&self.call.journal);
        if !self.is_open() {
            return None;
        }
        journal.steps_at(&self.path).map(work)
    }

    /// Records a fact about `step`, unless that step has ended.
    pub(super) fn note(&self, step: i64, fact: Fact) -> Result<(), Error> {
        let note = Note {
            path: self.path.clone(),
            fact,
        };
        let bytes = self.call.log.as_ref().map(|_| note.encode()).transpose()?;
        self.in_use.store(true, Relaxed);
        self.record(step, bytes, |journal| journal.add_note(note))
    }

    /// Records a checkpoint of a subgraph. Those of the root graph go through
    /// [`Self::end_step_with`].
    pub(crate) fn add_checkpoint(&self, checkpoint: Checkpoint) -> Result<(), Error> {
        let bytes = self
            .call
            .log
            .as_ref()
            .map(|_| checkpoint.encode())
            .transpose()?;
        self.record(checkpoint.step, bytes, |journal| {
            journal.add_checkpoint(checkpoint)
        })
    }

    /// Queues a record for the log, if there is one, and folds it into the journal.
    ///
    /// The journal's lock is held throughout. So the log and the journal see the records in one
    /// order, and the step cannot end between the check and the append.
    fn record(
        &self,
        step: i64,
        bytes: Option<Vec<u8>>,
        fold: impl FnOnce(&mut Journal),
    ) -> Result<(), Error> {
        let mut journal = lock(&self.call.journal);
        if !self.is_at(step) {
            return Err(task_ended());
        }
        if let (Some(log), Some(bytes)) = (&self.call.log, bytes) {
            log.append(bytes);
        }
        fold(&mut journal);
        Ok(())
    }

    /// Ends the live step and runs `append`, which queues the root graph's checkpoint. Both happen
    /// under the journal's lock, so no note of the old step can follow that checkpoint in the log.
    pub(crate) fn end_step_with<T>(&self, append: impl FnOnce() -> T) -> T {
        let _journal = lock(&self.call.journal);
        self.live_step.fetch_add(1, Relaxed);
        append()
    }

    /// Runs `work` on the current attempt of the task at `index`.
    pub(super) fn with_attempt<T>(&self, index: usize, work: impl FnOnce(&mut Attempt) -> T) -> T {
        self.in_use.store(true, Relaxed);
        work(lock(&self.attempts).entry(index).or_default())
    }

    /// Forgets the current attempt of the task at `index`, and says whether it paused.
    #[inline]
    pub(super) fn end_attempt(&self, index: usize) -> Option<PauseReason> {
        if self.in_use.load(Relaxed) {
            self.take_pause(index)
        } else {
            None
        }
    }

    fn take_pause(&self, index: usize) -> Option<PauseReason> {
        lock(&self.attempts).remove(&index)?.pause
    }
}

pub(super) fn task_ended() -> Error {
    Error::new(
        ErrorKind::TaskEnded,
        "this `Ctx` has outlived its task; await the work before the node returns",
    )
}
