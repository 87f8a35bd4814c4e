//! A run, read as its events.
//!
//! An [`EventStream`] owns the future of its run, and nothing else polls that future. The run and
//! its tasks send their events into a bounded channel. The stream hands those out, and polls the
//! run only when the channel is empty. The run's result is held back until the channel is drained,
//! so it is always the last item.

use std::{
    any::Any,
    collections::{HashSet, VecDeque},
    fmt,
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll, ready},
};

use futures_core::{FusedStream, Stream};
use tokio::sync::mpsc;

use super::{Event, lazy_call::CallFuture};
use crate::{
    engine::{
        event::{
            MessageEvent, Origin, StreamMode,
            sink::{QueuedEvent, Sink},
        },
        graph::Graph,
    },
    error::Error,
    message::{Delta, MessageChunk, MessageOp},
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
        let (sink, queue) = Sink::new(modes);
        Self {
            run: Some(start(sink)),
            last_item: None,
            inbox: Inbox {
                modes,
                queue,
                ready: VecDeque::new(),
                seen_messages: HashSet::new(),
            },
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
                let event = match queued {
                    QueuedEvent::Custom(event) => Some(Event::Custom(event)),
                    QueuedEvent::Message(event) => Some(Event::Message(event)),
                    QueuedEvent::Usage(event) => Some(Event::Usage(event)),
                    QueuedEvent::Withheld(_) => None,
                    QueuedEvent::Graph(ancestors, event) => Event::new(ancestors, 0, event),
                };
                if let Some(event) = event {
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
                    this.inbox.queue.close();
                }
                // The run may have queued events during this poll, and its tasks may do so later.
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

/// The receiving end of a stream. It is not generic, so it is compiled only once.
struct Inbox {
    modes: StreamMode,
    queue: mpsc::Receiver<QueuedEvent>,
    /// The events that were received and accepted, and that the reader has not taken yet.
    ready: VecDeque<QueuedEvent>,
    /// The ids of the messages that were streamed, in pieces or whole, or that were withheld. A
    /// node that writes one of them to the state does not send it again.
    seen_messages: HashSet<String>,
}

impl Inbox {
    /// The next event for the reader, if one has arrived.
    fn take(&mut self) -> Option<QueuedEvent> {
        while self.ready.is_empty() {
            let queued = self.queue.try_recv().ok()?;
            self.accept(queued);
        }
        self.ready.pop_front()
    }

    /// Waits until an event arrives, and accepts it.
    fn poll_arrival(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        // If no sender is left, only the run, which has just been polled, can wake the reader.
        let Some(queued) = ready!(self.queue.poll_recv(cx)) else {
            return Poll::Pending;
        };
        self.accept(queued);
        Poll::Ready(())
    }

    /// Passes an event on to `ready`, unless its mode was not asked for. The messages that it
    /// writes to the state go first.
    fn accept(&mut self, queued: QueuedEvent) {
        match &queued {
            QueuedEvent::Message(event) => {
                // Looked up first, so that only the first piece of a message copies its id.
                let id = event.chunk.message_id();
                if !self.seen_messages.contains(id) {
                    self.seen_messages.insert(id.to_owned());
                }
            }
            QueuedEvent::Withheld(id) => {
                self.seen_messages.insert(id.clone());
            }
            QueuedEvent::Custom(_) | QueuedEvent::Usage(_) => {}
            QueuedEvent::Graph(ancestors, event) => {
                if self.modes.contains(StreamMode::MESSAGES) {
                    event.each_op(&mut |origin, op| self.accept_written_message(origin, op));
                }
                if let Some(mode) = event.mode()
                    && !self.modes.contains(mode.needed_at(ancestors.is_empty()))
                {
                    return;
                }
            }
        }
        self.ready.push_back(queued);
    }

    /// If the reducer operation `op` puts a message that was not streamed, sends that message
    /// whole. One without an `origin` was for the stream of an earlier call.
    fn accept_written_message(&mut self, origin: Option<&Origin>, op: &dyn Any) {
        if let Some(MessageOp::Put(message)) = op.downcast_ref()
            && origin.is_none_or(|origin| !origin.is_silent)
            && let Some(id) = message.id()
            && self.seen_messages.insert(id.to_owned())
            && let Some(origin) = origin
        {
            let origin = origin.clone();
            let chunk = MessageChunk::new(id, Delta::Whole(Box::new(message.clone())));
            let event = MessageEvent { origin, chunk };
            self.ready.push_back(QueuedEvent::Message(event));
        }
    }
}
