//! The one seam through which `agent` reaches the engine's insides.
//!
//! A tool call or a model call is a subtask: a part of a node's task that runs on a
//! [branch](Ctx::branch) of its own, and that pauses, is retried and stores its result apart from
//! its siblings.

#![allow(
    dead_code,
    reason = "only agents use this, and they are an optional feature"
)]

use std::sync::Arc;

use serde::{Serialize, de::DeserializeOwned};
use tokio::runtime::Handle;

use super::{
    call::{self, task::TaskRef},
    ctx::{
        Ctx, QUESTION,
        question::{Question, read_answer, read_question},
    },
    event::sink::Emitter,
};
pub(crate) use crate::storage::record::PartKind;
use crate::{
    error::{Error, ErrorKind, NodeError},
    storage::record::{Fact, Part},
    util::codec::{self, Blob},
};

/// The branch of a task that a [`Ctx`] stands for.
#[derive(Clone, Copy)]
pub(crate) struct Subtask<'a>(&'a TaskRef);

impl<'a> Subtask<'a> {
    pub(crate) fn of<C>(ctx: &'a Ctx<C>) -> Self {
        Self(&ctx.task)
    }

    /// Whether this branch, or one inside it, has paused.
    pub(crate) fn has_paused(self) -> bool {
        self.0.has_paused()
    }

    /// Whether the task is in the first step of its graph's run, in whichever call that began.
    pub(crate) fn is_in_first_step(self) -> bool {
        self.0.scope.is_first_step(self.0.step)
    }

    /// The last `Q` that this branch has stored, unless this attempt has asked it again.
    pub(crate) fn skipped_question<Q: Question>(
        self,
    ) -> Result<Option<SkippedQuestion<Q>>, NodeError> {
        let own_key = format!("{}{QUESTION}#", self.0.branch());
        let found = self.0.with_questions(|journal, met| {
            let mut own = journal.questions.iter().filter(|(asked, _)| {
                // `Ctx::with_answer` stores no question.
                let is_stored = !asked.value.0.is_empty();
                is_stored && asked.name == Q::NAME && asked.key.starts_with(&own_key)
            });
            let (last, answer) = own.next_back()?;
            if met.keys.contains(&last.key) {
                return None;
            }
            let has_met_others = own.any(|(asked, _)| met.keys.contains(&asked.key));
            Some((last.value.clone(), answer.clone(), has_met_others))
        });
        let Some((question, answer, has_met_others)) = found.map_err(NodeError::typed)? else {
            return Ok(None);
        };
        let read = |answer: &Blob| {
            (!answer.0.is_empty())
                .then(|| read_answer::<Q>(answer))
                .transpose()
        };
        let answer = answer.as_ref().map(read).transpose();
        Ok(Some(SkippedQuestion {
            question: read_question(&question).map_err(NodeError::typed)?,
            answer: answer.map_err(NodeError::typed)?,
            has_met_others,
        }))
    }

    /// Pauses for a stored question that is still open. Returns the error to pass on.
    pub(crate) fn wait_for_answer(self) -> NodeError {
        self.0.wait_for_answer()
    }

    /// Returns a function that sets this branch's numbering of calls back to where it is now, so
    /// that work which is tried again finds its answers and its `once` results.
    pub(crate) fn rewinder(self) -> impl Fn() + Send + Sync + use<> {
        self.0.rewinder()
    }

    /// The schema mismatch that this branch met before it failed with `error`, or else `error`.
    pub(crate) fn schema_mismatch_or(self, error: NodeError) -> NodeError {
        self.0.schema_mismatch_or(error)
    }

    /// Fails if the call was cancelled or can store nothing more, so that no new work starts.
    pub(crate) fn check(self) -> Result<(), NodeError> {
        self.0.call().check().map_err(NodeError::typed)
    }

    /// Runs `work` until it ends or the call has lost its thread.
    pub(crate) async fn unless_lost<T>(
        self,
        work: impl Future<Output = T> + Unpin,
    ) -> Result<T, NodeError> {
        let output = self.0.call().unless_lost(work).await;
        output.map_err(NodeError::typed)
    }

    /// Commits what the call has recorded, as soon as its durability asks.
    pub(crate) async fn save(self) -> Result<(), NodeError> {
        self.0.call().save().await.map_err(NodeError::typed)
    }

    pub(crate) fn max_concurrency(self) -> usize {
        self.0.call().settings.max_concurrency
    }

    /// Emits a custom event from a thread that may block.
    pub(crate) fn blocking_emit(self, value: impl Serialize + Send + Sync + 'static) {
        if let Some(emitter) = self.0.emitter()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.block_on(emitter.emit_custom(value));
        } else {
            self.0.emit_unstreamed(value);
        }
    }

    /// Begins a set of parts. `version` is that of the state which they are updates of, or 0 if
    /// they are no updates.
    pub(crate) fn parts(self, version: u32) -> Parts<'a> {
        Parts {
            task: self.0,
            key: self.0.next_key("+"),
            version,
        }
    }
}

/// A question of an earlier attempt that this one has not asked again.
pub(crate) struct SkippedQuestion<Q: Question> {
    pub(crate) question: Q,
    /// `Some(None)` if its deadline has passed.
    pub(crate) answer: Option<Option<Q::Answer>>,
    /// Whether this attempt has asked another of the branch's stored `Q`s again.
    pub(crate) has_met_others: bool,
}

/// The `Ctx` of the subtask that makes the part at `place`.
pub(crate) fn branch<C>(ctx: &Ctx<C>, place: usize) -> Ctx<C> {
    let mut branch = ctx.branch(&place.to_string());
    branch.task.subtask_length = branch.task.branch().len();
    branch
}

/// Makes the `work` of a subtask fit to be spawned, with the stream and the meter of its task.
pub(crate) fn inherit<F: Future>(work: F) -> impl Future<Output = F::Output> {
    call::inherit(work)
}

/// Runs the `work` of the tool call with this `id`, so that its events carry that id.
pub(crate) fn in_tool_call<C, W: FnOnce(Ctx<C>) -> F, F: Future>(
    mut ctx: Ctx<C>,
    id: &str,
    work: W,
) -> impl Future<Output = F::Output> + use<C, W, F> {
    // A graph that is not streamed may still feed the stream of the node that called it.
    let mut emitter = Emitter::current();
    if let Some(Emitter { origin, .. }) = &mut emitter {
        let origin = Arc::make_mut(&mut origin.0);
        origin.tool_calls = origin.tool_calls.join(id);
        ctx.task.tool_calls = ctx.task.tool_calls.join(id);
    }
    Emitter::scope(emitter, work(ctx))
}

/// The numbered parts of one update, stored one by one. A retry or a resume reads them back. If the
/// task is dropped instead, the parts that are not [`PartKind::Private`] still reach the state, so
/// those must be updates of it.
pub(crate) struct Parts<'a> {
    task: &'a TaskRef,
    key: String,
    version: u32,
}

impl Parts<'_> {
    pub(crate) fn get<U: DeserializeOwned>(
        &self,
        place: usize,
    ) -> Result<Option<(PartKind, U)>, Error> {
        let address = (self.key.clone(), place);
        let Some(part) = self
            .task
            .with_journal(|journal| journal.parts.get(&address).cloned())?
        else {
            return Ok(None);
        };
        // Loading converts every part to the current version, except the private ones.
        if part.version != self.version {
            let message = "it stored tool results under another version of the state, and they \
                           cannot be converted because the tool node was called by hand; finish \
                           the step with that version";
            return Err(Error::new(ErrorKind::GraphChanged, message));
        }
        let update = codec::decode("an update", &part.update)?;
        Ok(Some((part.kind, update)))
    }

    /// Records a part, which the call's next save commits.
    pub(crate) fn set<U: Serialize + DeserializeOwned>(
        &self,
        place: usize,
        kind: PartKind,
        update: &U,
    ) -> Result<(), Error> {
        // Without a resume or a retry, nothing could read the part back.
        if !self.task.scope.is_recorded && !self.task.is_retried {
            return Ok(());
        }
        let part = Part {
            kind,
            update: codec::encode("the update", update)?,
            version: self.version,
        };
        self.task.note(Fact::Part {
            task: self.task.index,
            key: self.key.clone(),
            place,
            part,
        })
    }
}
