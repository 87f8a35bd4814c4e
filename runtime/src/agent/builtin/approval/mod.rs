//! A person decides on a tool call before it runs.

mod decision;
mod question;
mod review;
pub(in crate::agent) mod skipped;

use std::time::Duration;

use async_trait::async_trait;

pub use self::{
    question::{Decision, DecisionKind, ToolApproval},
    review::Review,
};
use crate::{
    agent::{
        middleware::{Middleware, NextTool, Setup, ToolRequest},
        tool::{ToolOutput, argument_object},
    },
    error::NodeError,
    message::HasMessages,
};

/// Pauses each call to the listed tools with a [`ToolApproval`] question. The other calls of the
/// round run meanwhile. A decision holds only for the call and arguments that were shown: if
/// middleware around this one changes them on a resume, the person is asked again.
///
/// ```
/// use stategraph::prelude::*;
///
/// /// Pays money back.
/// #[tool]
/// fn refund(cents: u32) -> String {
///     format!("paid {cents}")
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
/// let call = ToolCall::new("1", "refund", r#"{"cents":500}"#);
/// let model = ScriptedModel::new().reply(call).reply("Done.");
/// let approval = Approval::of(["refund"]);
/// let agent = create_agent(model).tools(tools![refund]).middleware(approval).build()?;
/// let thread = agent.with_checkpointer(Memory::new()).thread("a");
///
/// let outcome = thread.invoke(Message::user("Refund me.")).await?;
/// let question = outcome.paused().unwrap().question::<ToolApproval>()?;
/// assert_eq!(question.arguments()["cents"], 500);
///
/// let chat = thread.answer(question.answer(Decision::Approve)).await?.done()?;
/// assert_eq!(chat.messages[2].text(), "paid 500");
/// # Ok(()) }
/// ```
///
/// The person sees the arguments as they reach this middleware, so add it after any middleware that
/// changes them. A name that is no tool's fails the agent's `build`.
///
/// A call that was asked about waits for its decision, even if its review no longer applies or was
/// removed. A rejection then holds whatever the arguments are.
///
/// Several `Approval`s ask one after another, outermost first, and an edit reaches only those
/// further in. A decision belongs to the call and not to the `Approval` that asked. So if one
/// `Approval` stops applying while the call waits, the next one takes its decision.
#[derive(Debug)]
pub struct Approval {
    reviews: Vec<Review>,
    timeout: Option<Duration>,
}

impl Approval {
    /// Asks about these tools, each given as its name or as a [`Review`]. [`Review::destructive`]
    /// and [`Review::matching`] pick tools without naming them.
    pub fn of(tools: impl IntoIterator<Item = impl Into<Review>>) -> Self {
        Self {
            reviews: tools.into_iter().map(Into::into).collect(),
            timeout: None,
        }
    }

    /// Gives each question a [deadline](crate::Ctx::interrupt_timeout), unless its [`Review`] has
    /// its own. A call that has no decision by then is not run, and the model is told so.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }
}

#[async_trait]
impl<S: HasMessages, C: Send + Sync + 'static> Middleware<S, C> for Approval {
    fn check(&self, setup: &Setup<'_>) -> Result<(), String> {
        self.reviews
            .iter()
            .try_for_each(|review| review.check(setup))
    }

    async fn wrap_tool_call(
        &self,
        mut request: ToolRequest<S, C>,
        next: NextTool<'_, S, C>,
    ) -> Result<ToolOutput<S>, NodeError> {
        let call = request.call();
        let arguments = argument_object(call)?;
        let ask = |review: &Review| {
            let question = review.question(call, request.spec(), &arguments)?;
            Some((question, review.timeout.or(self.timeout)))
        };
        let Some((question, timeout)) = self.reviews.iter().find_map(ask) else {
            return next.run(request).await;
        };
        let decided = match timeout {
            Some(timeout) => request.runtime().interrupt_timeout(question, timeout)?,
            None => Some(request.runtime().interrupt(question)?),
        };
        let Some(decided) = decided else {
            return Ok(decision::overdue(&mut request));
        };
        match decision::apply(decided, &mut request)? {
            Some(output) => Ok(output),
            None => next.run(request).await,
        }
    }
}
