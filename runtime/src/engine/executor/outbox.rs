//! Events that the executor has made and the stream has not yet taken.

use std::{collections::VecDeque, sync::Arc};

use super::event::ExecutorEvent;
use crate::{
    engine::{
        call::scope::Scope,
        event::{Origin, StreamMode, sink::QueuedEvent},
    },
    state::GraphState,
    util::future::{BoxFuture, yield_once},
};

/// Sending an event may wait for the reader, and a step must be applied without waiting. So events
/// collect here, and are delivered at the next point where the run may safely be dropped.
pub(crate) struct Outbox {
    scope: Arc<Scope>,
    events: VecDeque<QueuedEvent>,
}

impl Outbox {
    pub(super) fn new(scope: Arc<Scope>) -> Self {
        Self {
            scope,
            events: VecDeque::new(),
        }
    }

    /// Whether the call has a stream that wants events of this `mode` from this graph.
    #[inline]
    pub(super) fn wants(&self, mode: StreamMode) -> bool {
        let sink = self.scope.call.sink.as_ref();
        sink.is_some_and(|sink| sink.wants(mode.needed_at(self.scope.is_root())))
    }

    /// Does nothing if the call has no stream.
    pub(super) fn push<S: GraphState>(&mut self, event: ExecutorEvent<S>) {
        if self.scope.call.sink.is_some() {
            let origins = self.scope.origins.clone();
            self.events
                .push_back(QueuedEvent::Graph(origins, Arc::new(event)));
        }
    }

    /// Reports what a task wrote, if that is wanted. `earlier` says that an earlier call ran it.
    pub(super) fn push_update<S: GraphState>(
        &mut self,
        origin: impl FnOnce() -> Origin,
        node: usize,
        update: &S::Update,
        is_repeat: bool,
    ) {
        // The stream finds whole messages in the updates, at any depth.
        let sink = self.scope.call.sink.as_ref();
        let wants_messages = sink.is_some_and(|sink| sink.wants(StreamMode::MESSAGES));
        if wants_messages || self.wants(StreamMode::UPDATES) {
            self.push::<S>(ExecutorEvent::Update {
                node,
                origin: origin(),
                update: update.clone(),
                is_repeat,
            });
        }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    /// Sends the events, waiting whenever the stream's buffer is full.
    pub(crate) async fn deliver(&mut self) {
        if self.events.is_empty() {
            return;
        }
        if !self.try_send_all() {
            self.send_all().await;
        }
        // The reader polls the run, so one `Pending` lets it take the events. They share the state,
        // which the next step would otherwise have to copy.
        yield_once().await;
    }

    /// Like [`Self::deliver`], and returns only once the reader has taken all that the stream has.
    pub(crate) async fn deliver_all(&mut self) {
        self.deliver().await;
        yield_once().await;
    }

    /// Says whether there was room for all.
    fn try_send_all(&mut self) -> bool {
        while let Some(sink) = &self.scope.call.sink
            && let Some(event) = self.events.pop_front()
        {
            if let Err(event) = sink.try_send(event) {
                self.events.push_front(event);
                return false;
            }
        }
        true
    }

    fn send_all(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            while !self.try_send_all()
                && let Some(sink) = &self.scope.call.sink
            {
                sink.send_with(|| self.events.pop_front()).await;
            }
        })
    }
}
