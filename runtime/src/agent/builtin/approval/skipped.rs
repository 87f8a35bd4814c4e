//! Holds a call to its approval even if no [`Approval`](super::Approval) asks for it any more.
//!
//! A review's condition may turn false while the question is open, and a deploy may remove the
//! review. A call that a person has rejected, or has yet to see, must not run because of that.
//!
//! The last question about the call decides. Its stored answer is read and not used up, because
//! middleware that makes the call twice may be about to ask it again.

use async_trait::async_trait;

use super::{
    decision,
    question::{Decision, ToolApproval},
};
use crate::{
    agent::{
        middleware::{Middleware, NextTool, ToolRequest},
        tool::{ToolOutput, argument_object},
    },
    engine::subtask::{SkippedQuestion, Subtask},
    error::NodeError,
    message::HasMessages,
};

/// The innermost middleware of a call that was put to a person before.
pub(in crate::agent) struct SkippedApproval;

#[async_trait]
impl<S: HasMessages, C: Send + Sync + 'static> Middleware<S, C> for SkippedApproval {
    async fn wrap_tool_call(
        &self,
        mut request: ToolRequest<S, C>,
        next: NextTool<'_, S, C>,
    ) -> Result<ToolOutput<S>, NodeError> {
        let runtime = request.runtime().clone();
        let subtask = Subtask::of(&runtime);
        // Each round either ends the loop, pauses, or meets one more of the stored questions.
        while let Some(skipped) = subtask.skipped_question::<ToolApproval>()? {
            let SkippedQuestion {
                mut question,
                answer,
                has_met_others,
            } = skipped;
            let mut decided = match answer {
                None => return Err(subtask.wait_for_answer()),
                Some(None) => return Ok(decision::overdue(&mut request)),
                Some(Some(decided)) => decided,
            };
            let arguments = argument_object(request.call())?;
            let holds = match decided {
                Decision::Reject { .. } | Decision::Respond { .. } => true,
                Decision::Approve if has_met_others => true,
                Decision::Approve | Decision::Edit { .. } => arguments == question.arguments,
            };
            if !holds {
                question.description = ToolApproval::plain_description(&question.name, &arguments);
                question.arguments = arguments;
                decided = runtime.interrupt(question)?;
            }
            if let Some(output) = decision::apply(decided, &mut request)? {
                return Ok(output);
            }
            if holds {
                break;
            }
        }
        next.run(request).await
    }
}
