//! A stored run, read as its events.

use std::{
    fmt,
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll, ready},
};

use futures_core::{FusedStream, Stream};

use super::{Event, Outcome, lazy_call::CallFuture, thread_ref::ThreadRef};
use crate::{
    engine::{
        event::StreamMode,
        graph::Graph,
        thread::follow::{Followed, Follower},
    },
    error::Error,
    state::GraphState,
    storage::catalog::events::EventId,
};

/// The events of a stored run with their numbers, from
/// [`QueuedRun::follow`](crate::QueuedRun::follow). It ends with [`Event::Done`], [`Event::Paused`]
/// or an error. Reading slowly or dropping it does nothing to the run.
///
/// Every run gives its root graph's values, updates and checkpoints, each once its step is stored.
/// The other modes give events only if the run was told to [keep](crate::Enqueue::keep_events) them.
///
/// The events of subgraphs must be kept too. Read them with `of(Parent::CHILD)`, because `of_graph`
/// finds nothing in a kept event.
///
/// Every follower gets the same events under the same ids. A crash can lose the last batch of kept
/// events, and a worker that stalls while it stores a batch can add that batch late. A task that
/// runs again gives its tokens again, under a new message id.
///
#[doc = super::example::post!()]
/// let app = Post::new().with_checkpointer(Memory::new());
/// tokio::spawn(app.worker().run_until(std::future::pending::<()>()));
/// let run = app.thread("a").invoke(Letter::update()).enqueue().await?;
///
/// let (first, _) = run.follow(StreamMode::UPDATES).next().await.unwrap()?;
/// // Later, perhaps in another process:
/// let mut rest = app.thread("a").run(run.id()).follow(StreamMode::UPDATES).after(first);
/// let Some(Ok((_, Event::Update(update)))) = rest.next().await else { unreachable!() };
/// assert_eq!(update.node(), PostNode::Send);
/// # Ok(()) }
/// ```
#[must_use = "a stream does nothing until it is read"]
pub struct Follow<G: Graph> {
    target: ThreadRef<G::State, G::Context>,
    run: String,
    modes: StreamMode,
    after: EventId,
    /// The search for the next event, which owns the follower meanwhile.
    next: Option<Next<G::State>>,
    has_ended: bool,
}

type Next<S> = CallFuture<(Box<Follower<S>>, Followed<S>)>;

impl<G: Graph> Follow<G> {
    pub(super) fn new(
        target: ThreadRef<G::State, G::Context>,
        run: String,
        modes: StreamMode,
    ) -> Self {
        Self {
            target,
            run,
            modes,
            after: EventId(0),
            next: None,
            has_ended: false,
        }
    }

    /// Only the events after this one, for a follower who comes back.
    pub fn after(mut self, event: EventId) -> Self {
        self.after = event;
        self.next = None;
        self
    }

    /// The next event, or `None` after the last. It is safe to drop this future and call again.
    pub async fn next(&mut self) -> Option<Result<(EventId, Event<G>), Error>> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next(cx)).await
    }

    fn end(
        &mut self,
        last: Result<Followed<G::State>, Error>,
    ) -> Option<Result<(EventId, Event<G>), Error>> {
        self.has_ended = true;
        self.next = None;
        let (id, outcome) = match last {
            Ok(Followed::End(id, outcome)) => (id, outcome),
            Ok(_) => return None,
            Err(error) => return Some(Err(error)),
        };
        Some(
            Outcome::new(self.target.id.clone(), outcome).map(|outcome| match outcome {
                Outcome::Done(values) => (id, Event::Done(values)),
                Outcome::Paused(pause) => (id, Event::Paused(pause)),
            }),
        )
    }
}

/// Looks for the first event. Like [`go_on`], this is not generic over the graph.
fn begin<S: GraphState, C: Send + Sync + 'static>(
    target: &ThreadRef<S, C>,
    run: String,
    modes: StreamMode,
    after: EventId,
) -> Next<S> {
    target.run(move |core, id| async move {
        let mut follower = Box::new(Follower::new(core.threads.clone(), id, run, modes, after));
        let followed = follower.next().await?;
        Ok((follower, followed))
    })
}

fn go_on<S: GraphState, C: Send + Sync + 'static>(
    target: &ThreadRef<S, C>,
    mut follower: Box<Follower<S>>,
) -> Next<S> {
    target.run(|_, _| async move {
        let followed = follower.next().await?;
        Ok((follower, followed))
    })
}

// Nothing is pinned in place: the future is boxed.
impl<G: Graph> Unpin for Follow<G> {}

impl<G: Graph> Stream for Follow<G> {
    type Item = Result<(EventId, Event<G>), Error>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        while !this.has_ended {
            let begin = || begin(&this.target, this.run.clone(), this.modes, this.after);
            let next = this.next.get_or_insert_with(begin);
            let (follower, id, event) = match ready!(next.as_mut().poll(cx)) {
                Ok((follower, Followed::Event(id, event))) => (follower, id, event),
                last => return Poll::Ready(this.end(last.map(|(_, followed)| followed))),
            };
            this.next = Some(go_on(&this.target, follower));
            if let Some(event) = Event::of_queued(event) {
                return Poll::Ready(Some(Ok((id, event))));
            }
        }
        Poll::Ready(None)
    }
}

impl<G: Graph> FusedStream for Follow<G> {
    fn is_terminated(&self) -> bool {
        self.has_ended
    }
}

impl<G: Graph> fmt::Debug for Follow<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Follow")
            .field("run", &self.run)
            .field("modes", &self.modes)
            .finish_non_exhaustive()
    }
}
