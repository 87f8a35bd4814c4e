//! Events from inside a node. Messages find the run's stream by themselves, so a model needs no
//! `Ctx`.

pub(crate) mod inbox;
pub(crate) mod kept;
mod mode;
mod node_events;
mod origin;
pub(crate) mod sink;
pub(crate) mod usage;

use self::sink::{Emitter, QueuedEvent};
#[cfg(any(feature = "anthropic", feature = "openai"))]
pub(crate) use self::usage::record_usage;
pub use self::{
    mode::StreamMode,
    node_events::{CustomEvent, MessageEvent, UsageEvent},
    origin::{NodePath, Origin, TaskId},
    usage::UsageByModel,
};
pub(crate) use self::{
    origin::{OriginData, ToolCalls},
    usage::{Meter, record_once},
};
use crate::{
    message::{MessageChunk, MessageOp},
    state::{GraphState, ops},
};

/// Sends a piece of a message to the readers of [`StreamMode::MESSAGES`], waiting if they are
/// behind. Outside a streamed run it does nothing.
pub async fn emit_message(chunk: MessageChunk) {
    if let Some(emitter) = message_emitter() {
        let event = MessageEvent {
            origin: emitter.origin,
            chunk: Box::new(chunk),
        };
        emitter.sink.send(QueuedEvent::Message(event)).await;
    }
}

/// Runs `work` with its pieces of messages kept out of the stream, as a summary or a classification
/// should be. That includes all messages of a graph that `work` runs. Custom events and usage still
/// pass, and a message that the node then writes arrives whole.
pub async fn silenced<F: Future>(work: F) -> F::Output {
    let quiet = |emitter: Emitter| Emitter {
        sink: emitter.sink.without(StreamMode::MESSAGES),
        ..emitter
    };
    Emitter::scope(Emitter::current().map(quiet), work).await
}

/// Keeps the message with this id, which the node is about to write, out of
/// [`StreamMode::MESSAGES`].
pub async fn withhold_message(id: impl Into<String>) {
    if let Some(emitter) = message_emitter() {
        emitter.sink.send(QueuedEvent::Withheld(id.into())).await;
    }
}

/// The ids of the messages that `update` writes.
pub(crate) fn written_ids<S: GraphState>(update: &S::Update) -> Vec<String> {
    let mut ids = Vec::new();
    ops::each_op::<S>(update, &mut |op| {
        if let Some(MessageOp::Put(message)) = op.downcast_ref() {
            ids.extend(message.id().map(str::to_owned));
        }
    });
    ids
}

/// Whether the current task has a stream, and keeps its messages out of that.
pub(crate) fn is_silenced() -> bool {
    Emitter::current().is_some_and(|emitter| !emitter.sink.wants(StreamMode::MESSAGES))
}

pub(crate) fn streams_messages() -> bool {
    message_emitter().is_some()
}

/// The current task's emitter, if its stream wants messages.
fn message_emitter() -> Option<Emitter> {
    Emitter::current().filter(|emitter| emitter.sink.wants(StreamMode::MESSAGES))
}
