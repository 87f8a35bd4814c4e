//! Turns a run's events into those that are stored, and back.

use std::{any::Any, sync::Arc};

use serde_json::Value;

use super::{
    CustomEvent, MessageEvent, Origin, StreamMode, UsageEvent,
    sink::{GraphEvent, Keepable, QueuedEvent},
};
use crate::{
    error::{Error, ErrorKind},
    storage::catalog::events::{KeptContent, KeptEvent},
    util::codec,
};

/// A kept event of an executor. Only its reader knows the type of that graph's state.
pub(crate) struct KeptGraphEvent {
    pub(crate) origin: Option<Origin>,
    pub(crate) content: KeptContent,
}

impl GraphEvent for KeptGraphEvent {
    fn each_op(&self, _: &mut dyn FnMut(Option<&Origin>, &dyn Any)) {}

    fn mode(&self) -> Option<StreamMode> {
        Some(mode_of(&self.content))
    }
}

fn mode_of(content: &KeptContent) -> StreamMode {
    match content {
        KeptContent::Message { .. } => StreamMode::MESSAGES,
        KeptContent::Custom { .. } => StreamMode::CUSTOM,
        KeptContent::Usage { .. } => StreamMode::USAGE,
        KeptContent::Task { .. } => StreamMode::TASKS,
        KeptContent::Updated { .. } => StreamMode::UPDATES,
        KeptContent::State { .. } => StreamMode::VALUES,
    }
}

pub(crate) fn keepable(event: &QueuedEvent) -> Result<Keepable, Error> {
    let (origin, content) = match event {
        QueuedEvent::Message(event) => {
            let value = codec::encode("a piece of a message", event.chunk())?;
            (event.origin(), KeptContent::Message { value })
        }
        QueuedEvent::Custom(event) => {
            let value = codec::encode("an emitted value", &event.to_json()?)?;
            (event.origin(), KeptContent::Custom { value })
        }
        QueuedEvent::Usage(event) => {
            let model = event.model().to_owned();
            let value = codec::encode("usage", &event.usage())?;
            (event.origin(), KeptContent::Usage { model, value })
        }
        QueuedEvent::Graph(ancestors, event) => return event.keepable(ancestors.is_empty()),
        QueuedEvent::Withheld(_) | QueuedEvent::Flush(_) => return Ok(Keepable::Nothing),
    };
    Ok(Keepable::Event(Some(origin.clone()), content))
}

/// The event as a stream carries it, if a reader of `modes` gets it.
pub(crate) fn restore(kept: KeptEvent, modes: StreamMode) -> Result<Option<QueuedEvent>, Error> {
    const WHAT: &str = "a kept event";
    if !modes.contains(mode_of(&kept.content).needed_at(kept.ancestors.is_empty())) {
        return Ok(None);
    }
    let origin = kept.origin.map(Origin::from_stored);
    let from_node = || {
        let missing = || {
            Error::new(
                ErrorKind::Decode,
                "a kept event does not say where it is from",
            )
        };
        origin.clone().ok_or_else(missing)
    };
    Ok(Some(match kept.content {
        KeptContent::Message { value } => QueuedEvent::Message(MessageEvent {
            origin: from_node()?,
            chunk: codec::decode(WHAT, &value)?,
        }),
        KeptContent::Custom { value } => {
            let value: Value = codec::decode(WHAT, &value)?;
            QueuedEvent::Custom(CustomEvent::new(from_node()?, value))
        }
        KeptContent::Usage { model, value } => QueuedEvent::Usage(UsageEvent {
            origin: from_node()?,
            model: model.into(),
            usage: codec::decode(WHAT, &value)?,
        }),
        content => {
            let ancestors = kept
                .ancestors
                .into_iter()
                .map(Origin::from_stored)
                .collect();
            QueuedEvent::Graph(ancestors, Arc::new(KeptGraphEvent { origin, content }))
        }
    }))
}
