//! A call to the model on its way through the middleware.

use std::{fmt, sync::atomic::AtomicBool};

use crate::{
    agent::debug::debug_fields,
    engine::ctx::Ctx,
    model::{ChatModel, IntoMessages, ModelRequest},
};

/// A request and the model that it goes to. Changes to it are never stored.
pub struct ModelCall<'a, S, C = ()> {
    pub(in crate::agent) request: ModelRequest<'a>,
    pub(in crate::agent) model: &'a (dyn ChatModel + 'static),
    pub(in crate::agent) state: &'a S,
    pub(in crate::agent) ctx: &'a Ctx<C>,
    /// Whether it asks for a summary. Only built-in middleware sees such a call.
    pub(in crate::agent) is_summary: bool,
    /// Set if a model finds the request too long. A fallback may hide that behind its own error.
    pub(in crate::agent) has_overflowed: Option<&'a AtomicBool>,
}

impl<'a, S, C> ModelCall<'a, S, C> {
    /// The request.
    pub fn request(&self) -> &ModelRequest<'a> {
        &self.request
    }

    /// The model that it goes to.
    pub fn model(&self) -> &'a dyn ChatModel {
        self.model
    }

    /// The state.
    pub fn state(&self) -> &'a S {
        self.state
    }

    /// The node's `Ctx`.
    pub fn ctx(&self) -> &'a Ctx<C> {
        self.ctx
    }

    /// Changes the request.
    #[must_use]
    pub fn map_request(self, change: impl FnOnce(ModelRequest<'a>) -> ModelRequest<'a>) -> Self {
        Self {
            request: change(self.request),
            ..self
        }
    }

    /// Replaces the request's messages.
    #[must_use]
    pub fn with_messages(self, messages: impl IntoMessages<'a>) -> Self {
        self.map_request(|request| request.with_messages(messages))
    }

    /// Sends the request to another model.
    #[must_use]
    pub fn with_model(self, model: &'a (dyn ChatModel + 'static)) -> Self {
        Self { model, ..self }
    }

    /// The same call, borrowing from this one: for making it more than once without copying the
    /// messages.
    pub fn borrowed(&self) -> ModelCall<'_, S, C> {
        ModelCall {
            request: self.request.borrowed(),
            ..*self
        }
    }
}

impl<S, C> fmt::Debug for ModelCall<'_, S, C> {
    debug_fields!(ModelCall { request });
}
