//! One conversation of an app.

use std::fmt;

use serde_json::{Map, Value};

use super::{
    CheckpointId, History, NoContext, QueuedRun, RunList, Snapshot, ThreadInput, ThreadRun,
    ThreadUpdate, thread_ref::ThreadRef,
};
use crate::{
    engine::{ctx::answer::IntoAnswers, graph::Graph, thread::Action},
    error::Error,
    storage::checkpoint::{Status, ThreadId},
};

/// A thread of an [`App`](crate::App): a state that is remembered between calls, with its whole
/// history. The handle is cheap, and holds nothing of the thread itself. `X` says whether the app
/// has its context.
///
/// ```
/// use stategraph::prelude::*;
///
/// #[derive(GraphState, Clone, Debug, Default)]
/// struct Letter {
///     #[reducer(append)]
///     lines: Vec<String>,
/// }
///
/// fn draft(_: &Letter) -> LetterUpdate { Letter::update().lines("draft") }
/// fn send(_: &Letter) -> LetterUpdate { Letter::update().lines("sent") }
///
/// graph! {
///     Post<Letter> {
///         nodes { draft, send }
///         START -> draft -> send -> END;
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
/// let thread = Post::new().with_checkpointer(Memory::new()).thread("a");
/// thread.invoke(Letter::update()).await?.done()?;
/// let letter = thread.invoke(Letter::update().lines("again")).await?.done()?;
/// assert_eq!(letter.lines, ["draft", "sent", "again", "draft", "sent"]);
/// # Ok(()) }
/// ```
///
/// # What is stored
/// New input adds two checkpoints, one before the input and one with it applied, and each step adds
/// one. A pause or a failure adds none. Input, an answer or an update that is refused stores
/// nothing. A subgraph with `#[input]` stores that input each time it is entered.
///
/// Every database stores the same records. Values are encoded as MessagePack, so NaN, `u64::MAX`,
/// NUL and maps with any type of key survive. Each value is read back once before it is stored, and
/// is refused if that fails. A damaged or missing record gives
/// [`ErrorKind::Decode`](crate::ErrorKind::Decode), and a record from a later release gives
/// [`ErrorKind::NewerFormat`](crate::ErrorKind::NewerFormat).
pub struct Thread<G: Graph, X = NoContext> {
    pub(super) target: ThreadRef<G::State, G::Context>,
    pub(super) context: X,
}

impl<G: Graph, X: Clone> Thread<G, X> {
    /// The id.
    pub fn id(&self) -> &str {
        &self.target.id
    }

    /// A run that does `action` to this thread once it is polled.
    pub(super) fn act(&self, action: Action<G::State>) -> ThreadRun<G, X> {
        ThreadRun::new(self.target.clone(), self.context.clone(), action)
    }

    /// Applies `input`, an update or messages, to the thread's state and runs from `START`.
    ///
    /// On a paused or failed thread this is a new run too. It keeps what finished tasks wrote, and
    /// the results of finished tool calls. It drops the unfinished tasks with their questions,
    /// joins that only some sources have reached, and deferred nodes that still wait. It also drops
    /// the writes of an unfinished subgraph, unless that subgraph has called tools, has no
    /// `#[output]` and is not run by `invoke_within`. See
    /// [`Outcome::dropped_questions`](crate::Outcome::dropped_questions) and
    /// [`ThreadRun::refuse_if_paused`].
    pub fn invoke<Kind>(&self, input: impl ThreadInput<G::State, Kind>) -> ThreadRun<G, X> {
        self.act(Action::Input {
            input: input.into_writes(),
            refuse_if_paused: false,
            at: None,
        })
    }

    /// Continues after a pause, a failure or a crash. Finished tasks do not run again. On a
    /// finished thread it does nothing.
    ///
    /// It passes a breakpoint only if the thread paused there and a caller was told so.
    /// [`ThreadRun::interrupt_before`] has the rules.
    ///
    /// A step can also fail as a whole, when its writes conflict or a reducer refuses one. Its
    /// tasks then run again, and its subgraphs start over. Those subgraphs keep their idempotency
    /// keys, but they repeat their `once` effects and ask their questions again.
    ///
    /// A pause at a breakpoint is stored before it is returned, and a call that is dropped in
    /// between takes it back. To leave time for that, another app's `resume`, `answer` or `update`
    /// waits until such a pause is 200 ms old, unless that app has read the pause itself. The pause
    /// stays stored, and is then passed, if in that moment the process ends, the database stalls
    /// for longer, or the caller keeps the call without polling it.
    ///
    #[doc = super::example::post!()]
    /// let app = Post::new().with_checkpointer(Memory::new());
    /// let thread = app.with_interrupt_before(PostNode::Send).thread("a");
    /// assert!(thread.invoke(Letter::update()).await?.paused().is_some());
    /// assert_eq!(thread.resume().await?.done()?.lines, ["draft", "sent"]);
    /// # Ok(()) }
    /// ```
    pub fn resume(&self) -> ThreadRun<G, X> {
        self.act(Action::Resume(Vec::new()))
    }

    /// Stores one [`Answer`](crate::Answer) or several, and resumes. If any of them is refused,
    /// nothing changes. [`Ctx::interrupt`](crate::Ctx::interrupt) has an example.
    ///
    /// Each answer names its question by id and is used once, so a repeated or stale answer is
    /// refused. Questions that get no answer stay open under the same ids.
    pub fn answer(&self, answers: impl IntoAnswers) -> ThreadRun<G, X> {
        self.act(Action::Resume(answers.into_answers()))
    }

    /// Runs again from an earlier checkpoint, as a new branch that becomes the thread's state. All
    /// the tasks that were due there run afresh, and ask their questions again.
    ///
    #[doc = super::example::post!()]
    /// let thread = Post::new().with_checkpointer(Memory::new()).thread("a");
    /// thread.invoke(Letter::update()).await?.done()?;
    /// let history = thread.history().await?;
    /// let drafted = history.iter().find(|snapshot| snapshot.next() == [PostNode::Send]).unwrap();
    /// // `send` runs again.
    /// assert_eq!(thread.replay(drafted.id()).await?.done()?.lines, ["draft", "sent"]);
    /// # Ok(()) }
    /// ```
    pub fn replay(&self, checkpoint: CheckpointId) -> ThreadRun<G, X> {
        self.act(Action::Replay(checkpoint.0))
    }

    /// Writes to the state as if a node had, and runs nothing. What follows that node replaces the
    /// tasks that were due.
    ///
    #[doc = super::example::post!()]
    /// let thread = Post::new().with_checkpointer(Memory::new()).thread("a");
    /// thread.update(Letter::update().lines("by hand")).as_node(PostNode::Draft).await?;
    /// assert_eq!(thread.resume().await?.done()?.lines, ["by hand", "sent"]);
    /// # Ok(()) }
    /// ```
    pub fn update<Kind>(&self, update: impl ThreadInput<G::State, Kind>) -> ThreadUpdate<G, X> {
        let update = update.into_writes();
        ThreadUpdate::new(self.target.clone(), self.context.clone(), update)
    }

    /// The thread as it stands, with the writes of finished tasks applied. An unknown thread has
    /// the default state.
    ///
    #[doc = super::example::post!()]
    /// let app = Post::new().with_checkpointer(Memory::new());
    /// let thread = app.with_interrupt_before(PostNode::Send).thread("a");
    /// assert!(thread.invoke(Letter::update()).await?.paused().is_some());
    /// let snapshot = thread.state().await?;
    /// assert_eq!(snapshot.values().lines, ["draft"]);
    /// assert_eq!(snapshot.next(), [PostNode::Send]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If the thread cannot be read, or what is stored does not match this graph.
    pub async fn state(&self) -> Result<Snapshot<G>, Error> {
        let view = self.target.view(None).await?;
        Snapshot::new(view).map_err(|error| error.on_thread(self.id()))
    }

    /// The thread as it stood at a checkpoint, before the step after it began.
    ///
    /// # Errors
    /// If the thread has no such checkpoint or cannot be read.
    pub async fn state_at(&self, checkpoint: CheckpointId) -> Result<Snapshot<G>, Error> {
        let view = self.target.view(Some(checkpoint.0)).await?;
        Snapshot::new(view).map_err(|error| error.on_thread(self.id()))
    }

    /// The checkpoints of all branches, newest first. The newest has the questions, errors and
    /// stop reason of [`state`](Self::state), but not the pending writes.
    ///
    #[doc = super::example::post!()]
    /// let thread = Post::new().with_checkpointer(Memory::new()).thread("a");
    /// thread.invoke(Letter::update()).await?.done()?;
    /// let page = thread.history().limit(2).await?;
    /// let next_page = thread.history().limit(2).before(page[1].id()).await?;
    /// let steps: Vec<_> = page.iter().chain(&next_page).map(|snapshot| snapshot.step()).collect();
    /// assert_eq!(steps, [2, 1, 0, -1]);
    /// # Ok(()) }
    /// ```
    pub fn history(&self) -> History<G> {
        History::new(self.target.clone())
    }

    /// Where the thread stands, or `None` if it does not exist. This does not load it.
    ///
    /// # Errors
    /// If the checkpointer fails.
    pub async fn status(&self) -> Result<Option<Status>, Error> {
        self.target
            .run(|core, id| async move { core.threads.status(&id).await })
            .await
    }

    /// Starts the new thread `id` with the values and due tasks of one of this thread's
    /// checkpoints. To branch within the thread, use [`replay`](Self::replay) or
    /// [`ThreadUpdate::at`].
    ///
    #[doc = super::example::post!()]
    /// let app = Post::new().with_checkpointer(Memory::new());
    /// let thread = app.with_interrupt_before(PostNode::Send).thread("a");
    /// let pause = thread.invoke(Letter::update()).await?.paused().unwrap();
    /// let copy = thread.fork(pause.id(), "b").await?;
    /// assert_eq!(copy.resume().await?.done()?.lines, ["draft", "sent"]);
    /// assert_eq!(thread.status().await?, Some(Status::Paused));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If this thread has no such checkpoint, or the other exists.
    pub async fn fork(&self, checkpoint: CheckpointId, id: impl AsRef<str>) -> Result<Self, Error> {
        let fork_id = ThreadId::new(id.as_ref())?;
        let fork = self.sibling(id.as_ref());
        self.target
            .run(move |core, id| async move {
                core.threads
                    .fork::<G::State>(&id, checkpoint.0, fork_id)
                    .await
            })
            .await?;
        Ok(fork)
    }

    /// Stores this thread's whole history, open questions, timers and metadata as the new thread
    /// `id`. Its runs are not copied, and if one is running, the copy is paused.
    ///
    /// The two share the ids of the tasks that are due, and so their idempotency keys. A
    /// [`fork`](Self::fork) does not.
    ///
    /// # Errors
    /// If this thread does not exist, or the other does.
    pub async fn copy(&self, id: impl AsRef<str>) -> Result<Self, Error> {
        let copy_id = ThreadId::new(id.as_ref())?;
        let copy = self.sibling(id.as_ref());
        self.target
            .run(move |core, id| async move { core.threads.copy::<G::State>(&id, &copy_id).await })
            .await?;
        Ok(copy)
    }

    /// Another thread of the same app.
    fn sibling(&self, id: &str) -> Self {
        Self {
            target: ThreadRef::new(self.target.core.clone(), id),
            context: self.context.clone(),
        }
    }

    /// What the thread was given with [`set_metadata`](Self::set_metadata).
    ///
    /// # Errors
    /// If the checkpointer fails, or the thread is another app's.
    pub async fn metadata(&self) -> Result<Map<String, Value>, Error> {
        self.target
            .run(|core, id| async move { core.threads.metadata(&id).await })
            .await
    }

    /// Sets these keys of the thread's metadata, by which [lists](crate::ThreadList::metadata) find
    /// it, and returns all that it then has. A null removes its key. This creates the thread if
    /// need be, and does not wait for a running call.
    ///
    /// # Errors
    /// [`ErrorKind::Encode`](crate::ErrorKind::Encode) if the metadata would pass its
    /// [limits](crate::limits::MAX_THREAD_METADATA_BYTES), which changes nothing.
    pub fn set_metadata<I, K, V>(
        &self,
        entries: I,
    ) -> impl Future<Output = Result<Map<String, Value>, Error>> + use<G, X, I, K, V>
    where
        I: IntoIterator<Item = (K, V)>,
        K: Into<String>,
        V: Into<Value>,
    {
        let entries = entries.into_iter();
        let changes: Map<_, _> = entries
            .map(|(key, value)| (key.into(), value.into()))
            .collect();
        self.target
            .run(move |core, id| async move { core.threads.set_metadata(&id, &changes).await })
    }

    /// Makes a thread from before the app had its [name](crate::App::with_name) the app's own, so
    /// that its lists and workers find it.
    ///
    /// # Errors
    /// If the thread does not fit the graph, or is another app's.
    pub async fn adopt(&self) -> Result<(), Error> {
        self.target
            .run(|core, id| async move { core.threads.adopt::<G::State>(&id).await })
            .await
    }

    /// The run with this id: one that was [queued](ThreadRun::enqueue), or a call that had the
    /// [id](ThreadRun::call_id). Nothing is read until the handle is used.
    pub fn run(&self, id: impl Into<String>) -> QueuedRun<G> {
        QueuedRun::new(self.target.clone(), id.into())
    }

    /// Lists the runs that the thread remembers.
    pub fn runs(&self) -> RunList {
        RunList::new(
            self.target.core.threads.catalog.clone(),
            Some(self.id().to_owned()),
        )
    }

    /// Removes the thread with all its history, metadata and runs, and says whether it existed. A call that is running
    /// on it can store nothing more.
    ///
    /// # Errors
    /// If the checkpointer fails.
    pub async fn delete(&self) -> Result<bool, Error> {
        self.target
            .run(|core, id| async move { core.threads.delete(&id).await })
            .await
    }
}

impl<G: Graph, X: Clone> Clone for Thread<G, X> {
    fn clone(&self) -> Self {
        Self {
            target: self.target.clone(),
            context: self.context.clone(),
        }
    }
}

impl<G: Graph, X> fmt::Debug for Thread<G, X> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Thread").field(&self.target.id).finish()
    }
}
