//! A run, read as its events.
//!
//! An [`EventStream`] owns the future of its run, and nothing else polls that future. The run and
//! its tasks send their events into a bounded channel. The stream hands those out, and polls the
//! run only when the channel is empty. The run's result is held back until the channel is drained,
//! so it is always the last item.

use std::{
    fmt,
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll, ready},
};

use futures_core::{FusedStream, Stream};

use super::{Event, lazy_call::CallFuture};
use crate::{
    engine::{
        event::{StreamMode, inbox::Inbox, sink::Sink},
        graph::Graph,
    },
    error::Error,
};

/// The events of a run. Reading drives the run, which gets at most
/// [`STREAM_BUFFER`](crate::limits::STREAM_BUFFER) events ahead, so a slow reader loses nothing.
/// The last item says how it ended. Dropping the stream stops the run.
///
#[doc = super::example::post!()]
/// let mut events = Post::new().invoke(Letter::update()).stream(StreamMode::UPDATES);
/// let mut nodes = Vec::new();
/// while let Some(event) = events.next().await {
///     match event? {
///         Event::Update(update) => nodes.push(update.node()),
///         Event::Done(letter) => assert_eq!(letter.lines, ["draft", "sent"]),
///         _ => {}
///     }
/// }
/// assert_eq!(nodes, [PostNode::Draft, PostNode::Send]);
/// # Ok(()) }
/// ```
#[must_use = "a stream does nothing until it is read"]
pub struct EventStream<G: Graph> {
    /// The run, until it has ended. Dropping it stops the run.
    run: Option<CallFuture<Event<G>>>,
    /// The result of the run, from its end until the reader takes it.
    last_item: Option<Box<Result<Event<G>, Error>>>,
    inbox: Inbox,
}

impl<G: Graph> EventStream<G> {
    /// `start` builds the future of the run, given the sink for its events.
    pub(super) fn new(modes: StreamMode, start: impl FnOnce(Sink) -> CallFuture<Event<G>>) -> Self {
        let (sink, inbox) = Inbox::open(modes);
        Self {
            run: Some(start(sink)),
            last_item: None,
            inbox,
        }
    }

    /// The next event, or `None` after the last. It is safe to drop this future and call again.
    pub async fn next(&mut self) -> Option<Result<Event<G>, Error>> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next(cx)).await
    }
}

impl<G: Graph> Stream for EventStream<G> {
    type Item = Result<Event<G>, Error>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        loop {
            while let Some(queued) = this.inbox.take() {
                if let Some(event) = Event::of_queued(queued) {
                    return Poll::Ready(Some(Ok(event)));
                }
            }
            let Some(run) = &mut this.run else {
                return Poll::Ready(this.last_item.take().map(|last_item| *last_item));
            };
            match run.as_mut().poll(cx) {
                Poll::Ready(last_item) => {
                    this.run = None;
                    this.last_item = Some(Box::new(last_item));
                    // A `Ctx` that outlives the run must not add events after its last.
                    this.inbox.close();
                }
                // The run may have queued events during this poll, and its tasks may do so later.
                Poll::Pending if this.inbox.has_event() => {}
                Poll::Pending => ready!(this.inbox.poll_arrival(cx)),
            }
        }
    }
}

impl<G: Graph> FusedStream for EventStream<G> {
    fn is_terminated(&self) -> bool {
        self.run.is_none() && self.last_item.is_none()
    }
}

impl<G: Graph> fmt::Debug for EventStream<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventStream")
            .field("modes", &self.inbox.modes)
            .finish_non_exhaustive()
    }
}
