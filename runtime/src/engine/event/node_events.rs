//! The events that come from inside a node: pieces of messages, usage, and values of its own.

use std::{any::Any, fmt, sync::Arc};

use serde::Serialize;

use super::Origin;
use crate::{
    error::{Error, ErrorKind},
    message::{MessageChunk, Usage},
};

/// A piece of a message, from a node at any depth.
#[derive(Clone, Debug)]
pub struct MessageEvent {
    pub(crate) origin: Origin,
    pub(crate) chunk: Box<MessageChunk>,
}

impl MessageEvent {
    /// The task that it came from.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The piece.
    pub fn chunk(&self) -> &MessageChunk {
        &self.chunk
    }
}

/// What one call to a model took, from a node at any depth. A call that is retried has one for each
/// attempt that the provider reported on.
#[derive(Clone, Debug)]
pub struct UsageEvent {
    pub(super) origin: Origin,
    pub(super) model: Box<str>,
    pub(super) usage: Box<Usage>,
}

impl UsageEvent {
    /// The task that it came from.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The model, as its provider names it.
    pub fn model(&self) -> &str {
        &self.model
    }

    /// The tokens.
    pub fn usage(&self) -> Usage {
        *self.usage
    }
}

/// A value that a node at any depth emitted.
#[derive(Clone)]
pub struct CustomEvent {
    origin: Origin,
    value: Arc<dyn CustomValue>,
}

trait CustomValue: Any + Send + Sync {
    fn to_json(&self) -> serde_json::Result<serde_json::Value>;
}

impl<T: Serialize + Send + Sync + 'static> CustomValue for T {
    fn to_json(&self) -> serde_json::Result<serde_json::Value> {
        serde_json::to_value(self)
    }
}

impl CustomEvent {
    pub(crate) fn new(origin: Origin, value: impl Serialize + Send + Sync + 'static) -> Self {
        Self {
            origin,
            value: Arc::new(value),
        }
    }

    /// The task that it came from.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The value, if it is a `T`.
    pub fn downcast_ref<T: Any>(&self) -> Option<&T> {
        (&*self.value as &dyn Any).downcast_ref()
    }

    /// The value as JSON, for passing it on.
    ///
    /// # Errors
    /// [`ErrorKind::Encode`] if JSON cannot hold it.
    pub fn to_json(&self) -> Result<serde_json::Value, Error> {
        self.value.to_json().map_err(|cause| {
            Error::new(ErrorKind::Encode, "JSON cannot hold the emitted value").caused_by(cause)
        })
    }
}

impl fmt::Debug for CustomEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CustomEvent")
            .field("origin", &self.origin)
            .field("value", &self.to_json().ok())
            .finish()
    }
}
