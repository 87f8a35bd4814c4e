//! One task's place in a call, and what the task does through it: notes, keys and pauses.

use std::{
    any::TypeId,
    mem,
    sync::{Arc, Mutex},
};

use serde::Serialize;

use super::{
    Call, CallSettings,
    scope::{Attempt, MetQuestions, PauseReason, Scope, task_ended},
};
use crate::{
    engine::event::{
        CustomEvent, Meter, Origin, OriginData, StreamMode, TaskId, ToolCalls, is_silenced,
        sink::{Emitter, Sink},
    },
    error::{Error, ErrorKind, NodeError},
    storage::{
        log::writer::LogWriter,
        record::{
            Fact, PathSegment, START_NAME,
            journal::{Journal, TaskJournal},
        },
    },
    util::sync::lock,
};

/// Names one task. Between two steps, the executor keeps a `TaskRef` for the first task of the next
/// step.
#[derive(Clone)]
pub(crate) struct TaskRef {
    pub(crate) scope: Arc<Scope>,
    pub(crate) step: i64,
    pub(crate) remaining_steps: usize,
    pub(crate) node: &'static str,
    /// Its place among the tasks of its step.
    pub(crate) index: usize,
    /// Which try this is, from 1.
    pub(crate) attempt: u32,
    /// Whether its node has `#[retry]`, so that its progress is worth recording even without a
    /// thread.
    pub(crate) is_retried: bool,
    /// Whether its node has `#[silent]`.
    pub(crate) is_silent: bool,
    /// The names given to `Ctx::branch`, joined. A branch inside another starts with that one's
    /// text.
    pub(crate) branch: Option<Arc<str>>,
    /// How much of `branch` is that of the tool call in which this lies.
    pub(crate) subtask_length: usize,
    /// The tool calls in which this lies, also those of the graphs around its own.
    pub(crate) tool_calls: ToolCalls,
}

impl TaskRef {
    /// The first task of `step` in the root graph of a new call.
    pub(crate) fn root(
        settings: CallSettings,
        log: Option<Arc<LogWriter>>,
        sink: Option<Sink>,
        journal: Journal,
        run: u64,
        step: i64,
    ) -> Self {
        let meter = Meter::of_call(sink.is_some());
        let call = Call {
            settings,
            log,
            sink,
            journal: Mutex::new(journal),
            breakpoints: Mutex::default(),
            silent_messages: Mutex::default(),
        };
        Self::first(Scope::root(Arc::new(call), run, meter), step)
    }

    /// The first task of `step` in a subgraph that this task runs. `visit` tells its subgraphs
    /// apart.
    pub(crate) fn inside(&self, visit: String, graph: TypeId, step: i64) -> Self {
        let segment = PathSegment {
            task: self.index,
            visit,
        };
        let mut owner = self.origin_data();
        owner.is_silent |= is_silenced();
        owner.subgraph = Some(graph);
        Self {
            tool_calls: self.tool_calls.clone(),
            ..Self::first(
                self.scope
                    .child(Origin(Arc::new(owner)), segment, self.is_retried),
                step,
            )
        }
    }

    fn first(scope: Scope, step: i64) -> Self {
        scope.resume_step(step);
        Self {
            // A run of n steps needs a limit above n, and this step is one of them.
            remaining_steps: scope.call.settings.recursion_limit.saturating_sub(2),
            scope: Arc::new(scope),
            step,
            node: START_NAME,
            index: 0,
            attempt: 1,
            is_retried: false,
            is_silent: false,
            branch: None,
            subtask_length: 0,
            tool_calls: ToolCalls::default(),
        }
    }

    /// Turns to another task of the same step.
    pub(crate) fn become_task(&mut self, index: usize, node: &'static str) {
        self.index = index;
        self.node = node;
        self.attempt = 1;
        self.is_retried = false;
        self.is_silent = false;
        self.branch = None;
        self.subtask_length = 0;
    }

    #[inline]
    pub(crate) fn call(&self) -> &Call {
        &self.scope.call
    }

    pub(crate) fn id(&self) -> TaskId {
        TaskId::derive(self.scope.id, self.step, self.index)
    }

    pub(crate) fn branch(&self) -> Arc<str> {
        self.branch.clone().unwrap_or_default()
    }

    pub(crate) fn origin(&self) -> Origin {
        Origin(Arc::new(self.origin_data()))
    }

    #[inline]
    pub(crate) fn origin_data(&self) -> OriginData {
        OriginData {
            path: self.scope.nodes.join(self.node),
            task: self.id(),
            step: self.step,
            tool_calls: self.tool_calls.clone(),
            is_silent: self.is_silent
                || self
                    .scope
                    .origins
                    .last()
                    .is_some_and(|owner| owner.0.is_silent),
            subgraph: None,
        }
    }

    #[inline]
    pub(crate) fn emitter(&self) -> Option<Emitter> {
        let mut sink = self.call().sink.clone()?;
        let origin = self.origin();
        if origin.0.is_silent {
            sink = sink.without(StreamMode::MESSAGES);
        }
        Some(Emitter { sink, origin })
    }

    /// Has the emitter that this graph's tasks take turns with speak for this one.
    #[inline]
    pub(crate) fn take_emitter(&self) {
        if self.call().sink.is_some() {
            self.turn_emitter();
        }
    }

    /// It is apart so that a run without a stream pays for no call.
    fn turn_emitter(&self) {
        Emitter::turn_to(self.origin_data());
    }

    /// Takes a value that was emitted with no stream to go to. Only a unit test keeps it.
    pub(crate) fn emit_unstreamed(&self, value: impl Serialize + Send + Sync + 'static) {
        if let Some(test) = &self.call().settings.unit_test {
            let event = CustomEvent::new(self.origin(), value);
            lock(&test.emitted).push(event);
        }
    }

    /// Reads what this task has recorded, in this call or an earlier one.
    pub(crate) fn with_journal<T>(&self, read: impl FnOnce(&TaskJournal) -> T) -> Result<T, Error> {
        self.scope.with_journal(|journal| {
            if !self.scope.is_at(self.step) {
                return Err(task_ended());
            }
            // Reading adds no entry, since a map's first one costs kilobytes while the task waits.
            Ok(read(
                journal
                    .tasks
                    .get(&self.index)
                    .unwrap_or(&TaskJournal::default()),
            ))
        })?
    }

    /// Records a fact about this task's step, unless that step has ended.
    pub(crate) fn note(&self, fact: Fact) -> Result<(), Error> {
        self.scope.note(self.step, fact)
    }

    /// Does nothing once the step has ended, since the index may then be another task's.
    fn with_attempt<T: Default>(&self, work: impl FnOnce(&mut Attempt) -> T) -> T {
        if !self.scope.is_at(self.step) {
            return T::default();
        }
        self.scope.with_attempt(self.index, work)
    }

    /// A key for this call of `what`. Calls are numbered in their order within each branch, so the
    /// same call gets the same key when the task runs again.
    pub(crate) fn next_key(&self, what: &str) -> String {
        let counter = format!("{}{what}", self.branch());
        let number = self.with_attempt(|attempt| {
            let calls = attempt.calls.entry(counter.clone()).or_default();
            *calls += 1;
            *calls
        });
        format!("{counter}#{number}")
    }

    /// [`Self::next_key`] for a call that can wait, which users know as `method`.
    ///
    /// If one such call is made while another is under way, timing decides their numbers, and a
    /// resume may hand each the other's result. That cannot be refused, so it is warned of.
    pub(crate) fn next_waiting_call(&self, what: &str, method: &str) -> WaitingCall {
        let counter = format!("{}{what}", self.branch());
        let is_first_overlap = self.with_attempt(|attempt| {
            let overlaps = attempt.unfinished_calls.get(&counter) > Some(&0);
            overlaps && !mem::replace(&mut attempt.has_warned_of_order, true)
        });
        if is_first_overlap && (self.scope.is_recorded || self.is_retried) {
            tracing::warn!(
                target: "stategraph",
                node = self.node,
                "concurrent calls of `{method}` are told apart only by their order, so a resume \
                 may swap their results; use `ctx.map_items`, or give each a `ctx.branch`"
            );
        }
        WaitingCall {
            key: self.next_key(what),
            task: self.clone(),
            counter,
            has_begun: false,
        }
    }

    /// Runs `find` on the task's stored questions, and on those that this attempt has met.
    /// Both are locked meanwhile, so no two calls meet one question.
    pub(crate) fn with_questions<T>(
        &self,
        find: impl FnOnce(&TaskJournal, &mut MetQuestions) -> T,
    ) -> Result<T, Error> {
        self.with_journal(|journal| {
            let find = |attempt: &mut Attempt| find(journal, &mut attempt.met_questions);
            self.scope.with_attempt(self.index, find)
        })
    }

    /// Makes the task pause, whatever its node goes on to return.
    pub(crate) fn pause(&self, reason: PauseReason) {
        self.with_attempt(|attempt| {
            attempt.pause = Some(reason.or(attempt.pause));
            attempt.paused_branches.push(self.branch());
        });
    }

    /// Pauses for a question that is open, and returns the error that the node passes on.
    pub(crate) fn wait_for_answer(&self) -> NodeError {
        self.pause(PauseReason::Question);
        NodeError::paused()
    }

    /// Turns `error` into one to hand to the node. A schema mismatch is remembered, because the
    /// node may reword it, and it must still fail the call as a mismatch.
    #[cold]
    pub(crate) fn raise(&self, error: Error) -> NodeError {
        if error.kind() == ErrorKind::GraphChanged {
            self.with_attempt(|attempt| {
                attempt
                    .schema_mismatches
                    .push((self.branch(), error.clone()))
            });
        }
        NodeError::typed(error)
    }

    /// The schema mismatch that this branch met before it failed with `error`, or else `error`.
    #[cold]
    pub(crate) fn schema_mismatch_or(&self, error: NodeError) -> NodeError {
        let own = self.branch();
        let mismatch = self.with_attempt(|attempt| {
            let mut mismatches = attempt.schema_mismatches.iter();
            mismatches
                .find(|(branch, _)| branch.starts_with(&*own))
                .cloned()
        });
        mismatch.map_or(error, |(_, mismatch)| NodeError::typed(mismatch))
    }

    /// Ends an execution of the node, and says whether it paused.
    #[inline]
    pub(crate) fn end_attempt(&self) -> Option<PauseReason> {
        self.scope.end_attempt(self.index)
    }

    /// Whether this branch, or one inside it, has paused.
    pub(crate) fn has_paused(&self) -> bool {
        let own = self.branch();
        self.with_attempt(|attempt| {
            attempt
                .paused_branches
                .iter()
                .any(|branch| branch.starts_with(&*own))
        })
    }

    /// Returns a function that sets the counters of [`Self::next_key`] back to where they are now,
    /// for this branch and those inside it. The questions that they have met since are free again.
    pub(crate) fn rewinder(&self) -> impl Fn() + Send + Sync + use<> {
        let task = self.clone();
        let own = self.branch();
        let (counts, met) = self.with_attempt(|attempt| {
            let calls = attempt.calls.iter();
            let own_calls = calls.filter(|(key, _)| key.starts_with(&*own));
            let counts: Vec<_> = own_calls
                .map(|(key, count)| (key.clone(), *count))
                .collect();
            let met = attempt.met_questions.keys.iter();
            let met: Vec<_> = met.filter(|key| key.starts_with(&*own)).cloned().collect();
            (counts, met)
        });
        move || {
            task.with_attempt(|attempt| {
                attempt.calls.retain(|key, _| !key.starts_with(&*own));
                attempt.calls.extend(counts.clone());
                let keys = &mut attempt.met_questions.keys;
                keys.retain(|key| !key.starts_with(&*own));
                keys.extend(met.clone());
            });
        }
    }
}

/// A numbered call of `once` or `invoke_within`. It counts as under way from
/// [`begin`](Self::begin) until it is dropped.
pub(crate) struct WaitingCall {
    pub(crate) key: String,
    task: TaskRef,
    counter: String,
    has_begun: bool,
}

impl WaitingCall {
    /// Call this at the first poll. Calls that are all made before any is polled, as the arguments
    /// of a `join!` are, have the order of the source.
    pub(crate) fn begin(&mut self) {
        self.has_begun = true;
        self.task.with_attempt(|attempt| {
            let unfinished = &mut attempt.unfinished_calls;
            *unfinished.entry(self.counter.clone()).or_default() += 1;
        });
    }
}

impl Drop for WaitingCall {
    fn drop(&mut self) {
        if !self.has_begun {
            return;
        }
        self.task.with_attempt(|attempt| {
            if let Some(unfinished) = attempt.unfinished_calls.get_mut(&self.counter) {
                *unfinished = unfinished.saturating_sub(1);
            }
        });
    }
}
