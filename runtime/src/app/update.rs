//! A write to a thread from outside its graph.

use std::{
    fmt, mem,
    pin::Pin,
    task::{Context, Poll},
};

use super::{
    CheckpointId, HasContext, NoContext, Supplies,
    lazy_call::{CallFuture, LazyCall},
    thread_ref::ThreadRef,
};
use crate::{
    engine::{
        call::CallSettings,
        graph::{Graph, NodeName},
        thread::{Action, Onward, busy::WhenBusy, request::CallRequest},
    },
    error::Error,
    state::GraphState,
};

/// An update to a thread, from [`Thread::update`](crate::Thread::update). Await it for the id of
/// the checkpoint that it adds. `X` says whether it has its context.
///
/// It acts as a step in which one node ran: reducers apply, and that node's edges, routers and
/// joins fire. If a step was in progress, its finished tasks count too. The unfinished ones are
/// dropped, with their questions.
///
/// [`as_node`](Self::as_node) chooses that node. [`go_to`](Self::go_to) and
/// [`go_to_end`](Self::go_to_end) follow no node's edges, and say themselves where the run
/// continues. [`ThreadRun::interrupt_before`](crate::ThreadRun::interrupt_before) says which
/// breakpoints hold after an update.
#[must_use = "an update does nothing until it is awaited"]
pub struct ThreadUpdate<G: Graph, X = NoContext> {
    target: ThreadRef<G::State, G::Context>,
    update: <G::State as GraphState>::Update,
    onward: Onward,
    at: Option<u64>,
    settings: CallSettings,
    when_busy: WhenBusy,
    context: X,
    call: LazyCall<CheckpointId>,
}

impl<G: Graph, X> ThreadUpdate<G, X> {
    /// Starts from the app's defaults.
    pub(super) fn new(
        target: ThreadRef<G::State, G::Context>,
        context: X,
        update: <G::State as GraphState>::Update,
    ) -> Self {
        Self {
            settings: target.core.settings.clone(),
            when_busy: target.core.when_busy,
            target,
            update,
            onward: Onward::default(),
            at: None,
            context,
            call: LazyCall::NotStarted,
        }
    }

    /// Acts as `node`. The default is the node that ran last.
    ///
    /// Two cases need care:
    ///
    /// - If the node returns its route, the update has no route to give, so that branch ends.
    /// - If part of the next step has finished, the update triggers all the node's targets again.
    ///   The writes of the targets that had finished are kept too.
    ///
    /// Without `as_node`, the update is therefore refused with
    /// [`ErrorKind::AmbiguousUpdate`](crate::ErrorKind::AmbiguousUpdate) if it would end an
    /// unfinished run and no router has decided so, or if part of the next step has finished. It is
    /// also refused if several nodes ran last, or none did.
    pub fn as_node(mut self, node: G::Node) -> Self {
        self.onward.as_node = Some(node.index());
        self
    }

    /// Acts as no node, and makes `node` due in place of the unfinished tasks. Call it again for
    /// several nodes. The thread is then paused. A `resume` runs the nodes, but first pauses at any
    /// breakpoint before them, even if the thread had already paused at one. A deferred node waits
    /// until nothing else is due.
    ///
    /// Other branches continue: finished tasks keep their writes and their edges fire, and joins
    /// and deferred nodes keep waiting. A join into `node` itself starts over. Unfinished tool
    /// calls get an error result, unless `node` is their tool node, in which case they stay due.
    ///
    /// The update adds one checkpoint with the source `Update`, and a replay or a fork of that
    /// checkpoint starts at the chosen nodes. No node ran last there, so a further update needs
    /// `as_node` or `go_to`.
    ///
    #[doc = super::example::post!()]
    /// let thread = Post::new().with_checkpointer(Memory::new()).thread("a");
    /// thread.update(Letter::update().lines("by hand")).go_to(PostNode::Send).await?;
    /// assert_eq!(thread.resume().await?.done()?.lines, ["by hand", "sent"]);
    /// # Ok(()) }
    /// ```
    ///
    /// The update fails with [`ErrorKind::InvalidStart`](crate::ErrorKind::InvalidStart) if `node`
    /// is a worker node, and with [`ErrorKind::AmbiguousUpdate`](crate::ErrorKind::AmbiguousUpdate)
    /// if it also has [`as_node`](Self::as_node) or [`go_to_end`](Self::go_to_end).
    pub fn go_to(mut self, node: G::Node) -> Self {
        self.onward.go_to.push(node.index());
        self
    }

    /// Acts as no node, and ends the run in all its branches. The writes of finished tasks are
    /// kept. The other tasks, half-full joins and waiting deferred nodes are dropped.
    ///
    /// Unfinished tool calls get an error result. The update adds one checkpoint, and the thread is
    /// then done.
    pub fn go_to_end(mut self) -> Self {
        self.onward.goes_to_end = true;
        self
    }

    /// Branches from an earlier checkpoint. The new branch becomes the thread's state, and `resume`
    /// runs it.
    pub fn at(mut self, checkpoint: CheckpointId) -> Self {
        self.at = Some(checkpoint.0);
        self
    }

    /// Supplies the context, which the node's routers may read.
    pub fn context(self, context: G::Context) -> ThreadUpdate<G, HasContext<G::Context>> {
        ThreadUpdate {
            target: self.target,
            update: self.update,
            onward: self.onward,
            at: self.at,
            settings: self.settings,
            when_busy: self.when_busy,
            context: HasContext::new(context),
            call: self.call,
        }
    }

    /// Stores a value with the checkpoint.
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
        self.settings.metadata.insert(key.into(), value.into());
        self
    }

    /// Chooses what to do if a call is running on the thread.
    pub fn when_busy(mut self, when_busy: WhenBusy) -> Self {
        self.when_busy = when_busy;
        self
    }
}

// Nothing is pinned in place: the future is boxed, and the other fields are moved into it.
impl<G: Graph, X> Unpin for ThreadUpdate<G, X> {}

impl<G: Graph, X: Supplies<G::Context>> Future for ThreadUpdate<G, X> {
    type Output = Result<CheckpointId, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        if matches!(self.call, LazyCall::NotStarted) {
            let settings = mem::take(&mut self.settings);
            let request = self.target.request(self.context.supply(), settings, None);
            let action = Action::Update {
                update: mem::take(&mut self.update),
                onward: mem::take(&mut self.onward),
                at: self.at,
            };
            self.call = LazyCall::Running(start(&self.target, action, request, self.when_busy));
        }
        self.call.poll(cx)
    }
}

/// The part of starting that is not generic over the graph, so that it is compiled once for each
/// state and context.
fn start<S: GraphState, C: Send + Sync + 'static>(
    target: &ThreadRef<S, C>,
    action: Action<S>,
    request: CallRequest<S, C>,
    when_busy: WhenBusy,
) -> CallFuture<CheckpointId> {
    target.run(move |core, id| async move {
        let checkpoint = core.threads.update(&id, action, request, when_busy).await?;
        Ok(CheckpointId(checkpoint))
    })
}

impl<G: Graph, X> fmt::Debug for ThreadUpdate<G, X> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadUpdate")
            .field("at", &self.at)
            .finish_non_exhaustive()
    }
}
