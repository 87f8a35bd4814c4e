//! Other models for when one fails.

use std::fmt;

use async_trait::async_trait;

use crate::{
    agent::{
        ending::missing_answer,
        middleware::{Middleware, ModelCall, NextModel, Setup},
    },
    error::NodeError,
    message::HasMessages,
    model::{ChatModel, ModelError, ModelErrorKind, ModelReply},
};

/// Sends a request that ended in a [`ModelError`], or with no answer, to other models, one after
/// another. If all fail, the run fails with the last error. It also covers the calls of a
/// [`Summarization`](crate::agent::Summarization).
///
/// ```
/// use stategraph::{agent::ModelFallback, prelude::*};
///
/// let agent = create_agent(ScriptedModel::new());
/// let agent = agent.middleware(ModelFallback::to(ScriptedModel::new())).build()?;
/// # Ok::<(), stategraph::Error>(())
/// ```
pub struct ModelFallback(Vec<Box<dyn ChatModel>>);

impl ModelFallback {
    /// Falls back on `model`.
    pub fn to(model: impl ChatModel + 'static) -> Self {
        Self(vec![Box::new(model)])
    }

    /// If that fails too, falls back on `model`.
    #[must_use]
    pub fn then(mut self, model: impl ChatModel + 'static) -> Self {
        self.0.push(Box::new(model));
        self
    }
}

#[async_trait]
impl<S: HasMessages, C: Send + Sync + 'static> Middleware<S, C> for ModelFallback {
    fn check(&self, setup: &Setup<'_>) -> Result<(), String> {
        setup.model().map(drop)
    }

    async fn wrap_model_call(
        &self,
        call: ModelCall<'_, S, C>,
        next: NextModel<'_, S, C>,
    ) -> Result<ModelReply, NodeError> {
        let mut result = next.run(call.borrowed()).await;
        for model in &self.0 {
            if !needs_another_model(&call, &result) {
                break;
            }
            result = next.run(call.borrowed().with_model(&**model)).await;
        }
        result
    }

    fn __covers_summaries(&self) -> bool {
        true
    }
}

fn needs_another_model<S, C>(
    call: &ModelCall<'_, S, C>,
    result: &Result<ModelReply, NodeError>,
) -> bool {
    match result {
        Ok(reply) => missing_answer(reply.message(), call.request().messages()).is_some(),
        Err(error) => match error.downcast_ref().map(ModelError::kind) {
            // The summarizer has a cure of its own, which is a smaller piece.
            Some(ModelErrorKind::ContextOverflow) => !call.is_summary,
            kind => kind.is_some(),
        },
    }
}

impl fmt::Debug for ModelFallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModelFallback")
            .field("models", &self.0.len())
            .finish()
    }
}
