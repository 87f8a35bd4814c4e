//! Does to a tool call what the person decided.

use super::question::Decision;
use crate::{
    agent::{middleware::ToolRequest, tool::ToolOutput},
    error::NodeError,
    message::HasMessages,
};

/// Returns the call's result if the tool must not run.
pub(super) fn apply<S: HasMessages, C>(
    decision: Decision,
    request: &mut ToolRequest<S, C>,
) -> Result<Option<ToolOutput<S>>, NodeError> {
    match decision {
        Decision::Approve => Ok(None),
        Decision::Edit { arguments } => {
            // The model's message keeps its own arguments, so the result must say what really ran.
            let notice =
                format!("A person changed the arguments to {arguments} before the call ran.\n");
            request.set_arguments(serde_json::from_value(arguments)?);
            request.preface_result(Some(notice));
            Ok(None)
        }
        Decision::Reject { message } => {
            let mut text = "A person rejected this call, so it was not run.".to_owned();
            if let Some(reason) = message {
                text += &format!(" Reason: {reason}");
            }
            request.preface_result(None);
            Ok(Some(ToolOutput::error(text)))
        }
        Decision::Respond { message } => {
            request.preface_result(None);
            Ok(Some(ToolOutput::text(message)))
        }
    }
}

/// The result of a call that nobody decided on before its deadline.
pub(super) fn overdue<S: HasMessages, C>(request: &mut ToolRequest<S, C>) -> ToolOutput<S> {
    request.preface_result(None);
    ToolOutput::error("Nobody approved this call in time, so it was not run.")
}
