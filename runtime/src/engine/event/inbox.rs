//! Picks from a run's events those that its reader has asked for.

use std::{
    any::Any,
    collections::{HashSet, VecDeque},
    task::{Context, Poll, ready},
};

use tokio::sync::mpsc;

use super::{
    MessageEvent, Origin, StreamMode,
    sink::{QueuedEvent, Sink},
};
use crate::message::{Delta, MessageChunk, MessageOp};

/// The receiving end of a stream. It is not generic, so it is compiled only once.
pub(crate) struct Inbox {
    pub(crate) modes: StreamMode,
    queue: mpsc::Receiver<QueuedEvent>,
    /// The events that were received and accepted, and that the reader has not taken yet.
    ready: VecDeque<QueuedEvent>,
    /// The ids of the messages that were streamed, in pieces or whole, or that were withheld. A
    /// node that writes one of them to the state does not send it again.
    seen_messages: HashSet<String>,
}

impl Inbox {
    /// The two ends of a stream with these modes.
    pub(crate) fn open(modes: StreamMode) -> (Sink, Self) {
        let (sink, queue) = Sink::new(modes);
        let inbox = Self {
            modes,
            queue,
            ready: VecDeque::new(),
            seen_messages: HashSet::new(),
        };
        (sink, inbox)
    }

    /// Refuses further events. Those that have been sent can still be taken.
    pub(crate) fn close(&mut self) {
        self.queue.close();
    }

    /// The next event for the reader, if one has arrived.
    pub(crate) fn take(&mut self) -> Option<QueuedEvent> {
        self.receive();
        self.ready.pop_front()
    }

    pub(crate) fn has_event(&mut self) -> bool {
        self.receive();
        !self.ready.is_empty()
    }

    /// Accepts what has arrived, until an event is ready.
    fn receive(&mut self) {
        while self.ready.is_empty()
            && let Ok(queued) = self.queue.try_recv()
        {
            self.accept(queued);
        }
    }

    /// Waits until an event arrives, and accepts it.
    pub(crate) fn poll_arrival(&mut self, cx: &mut Context<'_>) -> Poll<()> {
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
            QueuedEvent::Custom(_) | QueuedEvent::Usage(_) | QueuedEvent::Flush(_) => {}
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
            && origin.is_none_or(|origin| !origin.0.is_silent)
            && let Some(id) = message.id()
            && self.seen_messages.insert(id.to_owned())
            && let Some(origin) = origin
        {
            let origin = origin.clone();
            let chunk = MessageChunk::new(id, Delta::Whole(Box::new(message.clone())));
            let event = MessageEvent {
                origin,
                chunk: Box::new(chunk),
            };
            self.ready.push_back(QueuedEvent::Message(event));
        }
    }
}
