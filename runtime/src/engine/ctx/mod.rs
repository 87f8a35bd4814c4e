//! What a node can reach beside its state.

pub(crate) mod answer;
mod context;
mod items;
mod journalled;
pub(crate) mod keys;
mod matching;
pub(crate) mod question;
pub(crate) mod ready;
mod testing;
mod timers;

use std::{fmt, sync::Arc};

use serde::Serialize;
use serde_json::{Map, Value};

use self::context::ContextRef;
pub use self::context::Provides;
pub(super) use self::keys::QUESTION;
use super::call::task::TaskRef;
use crate::{
    engine::event::{TaskId, sink::Emitter},
    error::{Error, ErrorKind},
    storage::{checkpoint::Internal, store::StoreHandle},
    util::id::{derive, hash_text},
};

/// A node's second argument: the call's context `C`, and the way to ask questions, journal effects
/// and emit events.
///
/// Clones are cheap and stand for the same task. Once that task has ended they can no longer store
/// anything.
pub struct Ctx<C = ()> {
    context: ContextRef<C>,
    pub(super) task: TaskRef,
}

impl<C: Send + Sync + 'static> Ctx<C> {
    pub(crate) fn of(context: Arc<C>, task: TaskRef) -> Self {
        Self {
            context: ContextRef::whole(context),
            task,
        }
    }

    /// The same task with a part of the context, for a function or graph that needs only that.
    pub fn part<D: 'static>(&self) -> Ctx<D>
    where
        C: Provides<D>,
    {
        Ctx {
            context: self.context.part(),
            task: self.task.clone(),
        }
    }
}

impl<C> Ctx<C> {
    pub(crate) fn for_task(&self, task: TaskRef) -> Self {
        Self {
            context: self.context.clone(),
            task,
        }
    }

    /// The same task with no context, for a function or graph that needs none.
    pub fn without_context(&self) -> Ctx {
        Ctx {
            context: ContextRef::NOTHING,
            task: self.task.clone(),
        }
    }

    /// What the call or the app supplied as its context.
    pub fn context(&self) -> &C {
        self.context.get()
    }

    /// The call's store, which its subgraphs share. Writes to it take effect at once, whatever
    /// becomes of the step.
    ///
    /// ```
    /// use stategraph::prelude::*;
    ///
    /// async fn remember(_: &MessagesState, ctx: &Ctx) -> Result<(), NodeError> {
    ///     Ok(ctx.store()?.put(["users", "ada"], "drink", "tea").await?)
    /// }
    /// # graph! { Cafe<MessagesState> { nodes { remember } START -> remember -> END; } }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
    /// let store = StoreHandle::from(Memory::new());
    /// Cafe::new().with_store(&store).invoke(MessagesState::update()).await?;
    /// assert_eq!(store.get::<String>(["users", "ada"], "drink").await?.unwrap(), "tea");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// [`ErrorKind::NoStore`] if the call has none.
    pub fn store(&self) -> Result<&StoreHandle, Error> {
        self.task.call().settings.store.as_ref().ok_or_else(|| {
            Error::new(
                ErrorKind::NoStore,
                "this run has no store; add `.with_store(Memory::new())` to the graph or app",
            )
        })
    }

    /// The id of the thread, if the run has one.
    pub fn thread_id(&self) -> Option<&str> {
        let call = self.task.call();
        match &call.log {
            Some(log) => Some(log.thread().as_str()),
            None => call.settings.unit_test.as_ref()?.thread_id.as_deref(),
        }
    }

    /// Whether the thread's checkpointer is an `Encrypted`. What the node leaves elsewhere should
    /// then be no plain text either.
    pub fn is_encrypted(&self) -> bool {
        let log = self.task.call().log.as_ref();
        log.is_some_and(|log| log.catalog.db.encrypts_threads(Internal))
    }

    /// What [`Run::metadata`](crate::Run::metadata) attached to the call.
    pub fn metadata(&self) -> &Map<String, Value> {
        &self.task.call().settings.metadata
    }

    /// The name of the node that is running.
    pub fn node(&self) -> &str {
        self.task.node
    }

    /// The number of this step, which its checkpoint will have too.
    pub fn step(&self) -> i64 {
        self.task.step
    }

    /// How many steps can follow this one with the run still ending within its recursion limit.
    pub fn remaining_steps(&self) -> usize {
        self.task.remaining_steps
    }

    /// Which try this is under `#[retry]`, from 1.
    pub fn attempt(&self) -> u32 {
        self.task.attempt
    }

    /// The id of this task.
    pub fn task_id(&self) -> TaskId {
        self.task.id()
    }

    /// A key to give an outside service with the effect called `effect`, so that it can drop
    /// repeats. The key is the same in every retry and resume of this task, and differs in any
    /// other task, visit, replay or thread.
    pub fn idempotency_key(&self, effect: &str) -> String {
        let task = self.task.id();
        let branch = derive(task.0, hash_text(&self.task.branch()));
        format!("{task}{:016x}", derive(branch, hash_text(effect)))
    }

    /// As [`idempotency_key`](Self::idempotency_key), for an effect that the node has more than
    /// once. Each call gives another key, and a retry or a resume gives the same ones in the same
    /// order.
    pub fn next_idempotency_key(&self, effect: &str) -> String {
        self.idempotency_key(&self.task.next_key(&format!("={effect}")))
    }

    /// A `Ctx` for one of several things that the node does at the same time.
    ///
    /// Calls of `once` and `invoke_within`, and equal questions, are matched to their stored
    /// results by their order. Each branch counts its own, so branches may finish in any order as
    /// long as each keeps its `name`. [`map_items`](Self::map_items) makes one for each item.
    #[must_use]
    pub fn branch(&self, name: &str) -> Self {
        let mut branch = self.clone();
        branch.task.branch = Some(keys::branch_key(&self.task.branch(), name).into());
        branch
    }

    /// Sends `value` to the readers of [`StreamMode::CUSTOM`](crate::stream::StreamMode::CUSTOM),
    /// waiting if they are behind.
    ///
    /// ```
    /// use stategraph::prelude::*;
    ///
    /// async fn work(_: &MessagesState, ctx: &Ctx) {
    ///     ctx.emit(50_u8).await;
    /// }
    /// # graph! { Job<MessagesState> { nodes { work } START -> work -> END; } }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
    /// let mut events = Job::new().invoke(MessagesState::update()).stream(StreamMode::CUSTOM);
    /// let Some(Ok(Event::Custom(progress))) = events.next().await else { unreachable!() };
    /// assert_eq!(progress.downcast_ref::<u8>(), Some(&50));
    /// # Ok(()) }
    /// ```
    pub async fn emit(&self, value: impl Serialize + Send + Sync + 'static) {
        // A graph that a node calls without a stream of its own still feeds that node's.
        match self.task.emitter().or_else(Emitter::current) {
            Some(emitter) => emitter.emit_custom(value).await,
            None => self.task.emit_unstreamed(value),
        }
    }
}

impl<C> Clone for Ctx<C> {
    fn clone(&self) -> Self {
        Self {
            context: self.context.clone(),
            task: self.task.clone(),
        }
    }
}

/// Leaves the context out, since that is where keys live.
impl<C> fmt::Debug for Ctx<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut ctx = f.debug_struct("Ctx");
        ctx.field("thread", &self.thread_id())
            .field("node", &self.node())
            .field("step", &self.step());
        ctx.finish_non_exhaustive()
    }
}
