//! Further attempts at a model call or a tool call.

use std::{fmt, time::Duration};

use async_trait::async_trait;

use crate::{
    agent::{
        ending::missing_answer,
        middleware::{Middleware, ModelCall, NextModel, NextTool, Setup, ToolRequest},
        tool::{InvalidCall, ToolOutput},
    },
    engine::{ctx::Ctx, subtask::Subtask},
    error::{ErrorKind, NodeError},
    message::HasMessages,
    model::{ModelError, ModelReply},
    util::backoff::Backoff,
};

/// The retry loop of both middlewares, with its settings.
struct Retrier {
    limit: u32,
    backoff: Backoff,
    /// Picks the errors that are worth another attempt.
    when: Box<dyn Fn(&NodeError) -> bool + Send + Sync>,
}

impl Retrier {
    fn new(attempts: u32, when: fn(&NodeError) -> bool) -> Self {
        Self {
            limit: attempts,
            backoff: Backoff::doubling(Duration::from_millis(500), Duration::from_secs(128)),
            when: Box::new(when),
        }
    }

    /// `fault_in` finds what is wrong with a result that is no error. If no attempt is left, such a
    /// result is returned as it is.
    async fn run<C, T, F>(
        &self,
        ctx: &Ctx<C>,
        attempt: impl Fn() -> F,
        fault_in: impl Fn(&T) -> Option<NodeError>,
    ) -> Result<T, NodeError>
    where
        F: Future<Output = Result<T, NodeError>>,
    {
        let subtask = Subtask::of(ctx);
        let rewind = subtask.rewinder();
        let mut failures = 0;
        loop {
            let (error, faulty) = match attempt().await {
                Err(error) => (error, None),
                Ok(done) => match fault_in(&done) {
                    Some(error) => (error, Some(done)),
                    None => return Ok(done),
                },
            };
            failures += 1;
            let retry_after = error
                .downcast_ref()
                .and_then(ModelError::retry_after)
                .unwrap_or_default();
            let gives_up = failures >= self.limit || retry_after > self.backoff.longest;
            if gives_up || subtask.has_paused() || !(self.when)(&error) {
                return faulty.ok_or(error);
            }
            tokio::time::sleep(self.backoff.delay(failures - 1).max(retry_after)).await;
            // The next attempt must find the answers and the `once` results of this one.
            rewind();
        }
    }
}

/// The methods that both middlewares have.
macro_rules! attempt_options {
    () => {
        /// The wait before the second attempt, 500 ms by default. Each later one doubles, with
        /// jitter, up to 128 s.
        #[must_use]
        pub fn backoff(mut self, wait: Duration) -> Self {
            self.attempts.backoff.first = wait;
            self
        }

        /// Chooses the errors that are worth another attempt.
        #[must_use]
        pub fn when(
            mut self,
            is_transient: impl Fn(&NodeError) -> bool + Send + Sync + 'static,
        ) -> Self {
            self.attempts.when = Box::new(is_transient);
            self
        }
    };
}

/// Calls the model again after a [retryable](ModelError::is_retryable) error, waiting at least as
/// long as the server asked. This comes on top of a client's own retries, and also covers a reply
/// that broke off or has no answer, and the calls of a [`Summarization`](crate::agent::Summarization).
///
/// It gives up if the server's `Retry-After` is over 128 s. When a reply breaks off, the pieces
/// that were streamed are not taken back, and the next attempt has another message id.
///
/// ```
/// use stategraph::{agent::ModelRetry, prelude::*};
///
/// let agent = create_agent(ScriptedModel::new());
/// let agent = agent.middleware(ModelRetry::new(3)).build()?;
/// # Ok::<(), stategraph::Error>(())
/// ```
#[derive(Debug)]
pub struct ModelRetry {
    attempts: Retrier,
}

impl ModelRetry {
    /// Makes up to `attempts` attempts, the first one included.
    pub fn new(attempts: u32) -> Self {
        Self {
            attempts: Retrier::new(attempts, |error| {
                error.downcast_ref().is_some_and(ModelError::is_retryable)
            }),
        }
    }

    attempt_options!();
}

#[async_trait]
impl<S: HasMessages, C: Send + Sync + 'static> Middleware<S, C> for ModelRetry {
    fn check(&self, setup: &Setup<'_>) -> Result<(), String> {
        setup.model().map(drop)
    }

    async fn wrap_model_call(
        &self,
        call: ModelCall<'_, S, C>,
        next: NextModel<'_, S, C>,
    ) -> Result<ModelReply, NodeError> {
        let fault_in = |reply: &ModelReply| {
            missing_answer(reply.message(), call.request().messages()).map(NodeError::from)
        };
        self.attempts
            .run(call.ctx(), || next.run(call.borrowed()), fault_in)
            .await
    }

    fn __covers_summaries(&self) -> bool {
        true
    }
}

/// Runs a tool again after it returned an `Err`; not after a panic or an [`InvalidCall`]. Each
/// attempt finds the answers and the `once` results of those before it.
///
/// ```
/// use stategraph::{agent::ToolRetry, prelude::*};
///
/// /// Searches the web.
/// #[tool]
/// fn search(query: &str) -> String {
///     format!("nothing on {query}")
/// }
///
/// let agent = create_agent(ScriptedModel::new()).tools(tools![search]);
/// let agent = agent.middleware(ToolRetry::new(3).only(["search"])).build()?;
/// # Ok::<(), stategraph::Error>(())
/// ```
#[derive(Debug)]
pub struct ToolRetry {
    attempts: Retrier,
    tools: Option<Vec<String>>,
}

impl ToolRetry {
    /// Makes up to `attempts` attempts, the first one included.
    pub fn new(attempts: u32) -> Self {
        let is_own = |error: &NodeError| error.kind() == ErrorKind::Node && !InvalidCall::is(error);
        Self {
            attempts: Retrier::new(attempts, is_own),
            tools: None,
        }
    }

    /// Retries only these tools.
    #[must_use]
    pub fn only(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.tools = Some(tools.into_iter().map(Into::into).collect());
        self
    }

    attempt_options!();
}

#[async_trait]
impl<S: HasMessages, C: Send + Sync + 'static> Middleware<S, C> for ToolRetry {
    fn check(&self, setup: &Setup<'_>) -> Result<(), String> {
        for name in self.tools.iter().flatten() {
            setup.tool(name)?;
        }
        Ok(())
    }

    async fn wrap_tool_call(
        &self,
        request: ToolRequest<S, C>,
        next: NextTool<'_, S, C>,
    ) -> Result<ToolOutput<S>, NodeError> {
        if let Some(tools) = &self.tools
            && tools.iter().all(|name| name != request.call().name())
        {
            return next.run(request).await;
        }
        self.attempts
            .run(request.runtime(), || next.run(request.clone()), |_| None)
            .await
    }
}

impl fmt::Debug for Retrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.limit.fmt(f)
    }
}
