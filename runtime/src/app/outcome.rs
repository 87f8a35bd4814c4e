//! How a call ends.

use std::{fmt, ops::Deref, sync::Arc};

use serde::{Serialize, Serializer};

use super::Snapshot;
use crate::{
    engine::{
        call::scope::PauseReason,
        ctx::question::PendingQuestion,
        event::UsageByModel,
        executor::Stop,
        graph::{Graph, NodeName},
        thread::outcome::CallOutcome,
    },
    error::{Error, ErrorKind},
    state::{GraphState, Input, WholeState},
};

/// A state that a run produced. It dereferences to the state, and shares it with the run instead of
/// copying it.
pub struct Values<S> {
    state: Arc<S>,
    /// For [`Outcome::dropped_questions`].
    dropped: Vec<PendingQuestion>,
    usage: UsageByModel,
}

impl<S> Values<S> {
    pub(crate) fn new(state: Arc<S>) -> Self {
        Self::after(state, UsageByModel::default())
    }

    /// The result of a run whose models took `usage`.
    pub(super) fn after(state: Arc<S>, usage: UsageByModel) -> Self {
        Self {
            state,
            dropped: Vec::new(),
            usage,
        }
    }

    /// The tokens of the call that ended with `values`, those of its subgraphs and tools included.
    /// Values that ended no call have none.
    ///
    /// Write `Values::usage(&values)`. It is no method, so that it hides none of the state's.
    pub fn usage(values: &Self) -> &UsageByModel {
        &values.usage
    }

    /// The state itself, which is cloned only if something else still holds it.
    pub fn into_owned(self) -> S
    where
        S: Clone,
    {
        Arc::unwrap_or_clone(self.state)
    }
}

impl<S> Deref for Values<S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.state
    }
}

impl<S> Clone for Values<S> {
    fn clone(&self) -> Self {
        Self {
            state: self.state.clone(),
            dropped: self.dropped.clone(),
            usage: self.usage.clone(),
        }
    }
}

impl<S: fmt::Debug> fmt::Debug for Values<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.state.fmt(f)
    }
}

impl<S: PartialEq> PartialEq for Values<S> {
    fn eq(&self, other: &Self) -> bool {
        self.state == other.state
    }
}

impl<S: Serialize> Serialize for Values<S> {
    fn serialize<Ser: Serializer>(&self, serializer: Ser) -> Result<Ser::Ok, Ser::Error> {
        S::serialize(self, serializer)
    }
}

#[diagnostic::do_not_recommend]
impl<S: GraphState> Input<S, WholeState> for Values<S> {
    fn into_input(self) -> S::Update {
        self.into_owned().into_update()
    }
}

/// How a call on a thread ended. `T` is the state, or what [`select`](crate::ThreadRun::select)
/// took from it.
///
#[doc = super::example::post!()]
/// let app = Post::new().with_checkpointer(Memory::new()).with_interrupt_before(PostNode::Send);
/// let thread = app.thread("a");
/// match thread.invoke(Letter::update()).await? {
///     Outcome::Done(letter) => unreachable!("{letter:?}"),
///     Outcome::Paused(pause) => assert_eq!(pause.reason(), PauseReason::Before),
/// }
/// # Ok(()) }
/// ```
#[must_use = "the run may have paused; call `done()` or match on the outcome"]
#[derive(Clone, Debug)]
pub enum Outcome<G: Graph, T = <G as Graph>::State> {
    /// Nothing is left to run.
    Done(Values<T>),
    /// The thread waits to be resumed.
    Paused(Pause<G>),
}

impl<G: Graph> Outcome<G> {
    pub(super) fn new(thread: Arc<str>, outcome: CallOutcome<G::State>) -> Result<Self, Error> {
        let dropped = outcome.dropped;
        let usage = outcome.usage;
        Ok(match outcome.stop {
            Stop::Done => Self::Done(Values {
                state: outcome.view.values().clone(),
                dropped,
                usage,
            }),
            Stop::Paused(reason) => Self::Paused(Pause {
                thread,
                reason,
                snapshot: Snapshot::new(outcome.view)?,
                dropped,
                usage,
            }),
        })
    }

    /// The state, whether the run finished or paused.
    pub fn values(&self) -> &G::State {
        match self {
            Self::Done(values) => values,
            Self::Paused(pause) => pause.values(),
        }
    }

    pub(super) fn try_select<T>(
        self,
        fields: impl FnOnce(&G::State) -> Result<T, Error>,
    ) -> Result<Outcome<G, T>, Error> {
        Ok(match self {
            Self::Done(values) => Outcome::Done(Values {
                state: Arc::new(fields(&values)?),
                dropped: values.dropped,
                usage: values.usage,
            }),
            Self::Paused(pause) => Outcome::Paused(pause),
        })
    }
}

impl<G: Graph, T> Outcome<G, T> {
    /// The final state.
    ///
    /// # Errors
    /// [`ErrorKind::Paused`] if the run paused instead.
    pub fn done(self) -> Result<Values<T>, Error> {
        match self {
            Self::Done(values) => Ok(values),
            Self::Paused(pause) => Err(pause.to_error()),
        }
    }

    /// The pause, unless the run finished.
    pub fn paused(self) -> Option<Pause<G>> {
        match self {
            Self::Done(_) => None,
            Self::Paused(pause) => Some(pause),
        }
    }

    /// The tokens of this call, those of its subgraphs and tools included.
    pub fn usage(&self) -> &UsageByModel {
        match self {
            Self::Done(values) => &values.usage,
            Self::Paused(pause) => &pause.usage,
        }
    }

    /// The questions that were pending when this call's new input or replay arrived. They can no
    /// longer be answered.
    pub fn dropped_questions(&self) -> &[PendingQuestion] {
        match self {
            Self::Done(values) => &values.dropped,
            Self::Paused(pause) => &pause.dropped,
        }
    }
}

/// A paused run. It dereferences to the thread's [`Snapshot`], which has the values, the due nodes
/// and the questions.
#[derive(Clone)]
pub struct Pause<G: Graph> {
    thread: Arc<str>,
    reason: PauseReason,
    snapshot: Snapshot<G>,
    dropped: Vec<PendingQuestion>,
    usage: UsageByModel,
}

impl<G: Graph> Pause<G> {
    /// Why it paused. If tasks paused for several reasons, a question comes first.
    pub fn reason(&self) -> PauseReason {
        self.reason
    }

    /// The tokens of the call that paused. The call that resumes counts only its own.
    pub fn usage(&self) -> &UsageByModel {
        &self.usage
    }

    fn to_error(&self) -> Error {
        let next: Vec<_> = self.next().iter().take(5).map(|node| node.name()).collect();
        paused_error(self.reason, &next).on_thread(&self.thread)
    }
}

fn paused_error(reason: PauseReason, next: &[&str]) -> Error {
    let advice = match reason {
        PauseReason::Question => "`answer` its questions",
        PauseReason::Sleeping => "leave it to a worker, or `resume` it after its sleep",
        _ => "`resume` the thread",
    };
    let message = format!(
        "the run paused at `{}` instead of finishing; match on the `Outcome`, and {advice}",
        next.join("`, `")
    );
    Error::new(ErrorKind::Paused, message)
}

impl<G: Graph> Deref for Pause<G> {
    type Target = Snapshot<G>;

    fn deref(&self) -> &Snapshot<G> {
        &self.snapshot
    }
}

impl<G: Graph> fmt::Debug for Pause<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pause")
            .field("reason", &self.reason)
            .field("next", &self.next())
            .field("questions", &self.questions())
            .finish_non_exhaustive()
    }
}
