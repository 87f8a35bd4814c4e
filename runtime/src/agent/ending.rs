//! What an agent makes of the way in which a reply ended.

use super::{
    marks::PAUSED_TURNS,
    transcript::{rounds, stored_count},
};
use crate::{
    limits::MAX_PAUSED_TURNS,
    message::{Block, FinishReason, Message, Role},
    model::{ModelError, ModelErrorKind, fault::ReplyFault},
};

/// Refuses a reply that its provider says went wrong.
pub(super) fn check_failure(reply: &Message) -> Result<(), ModelError> {
    match reply.finish_reason() {
        Some(reason) if reason.is_failure() => Err(ReplyFault::Failed(reason).into()),
        _ => Ok(()),
    }
}

pub(super) fn is_paused(reply: &Message) -> bool {
    reply.finish_reason().is_some_and(|why| why.is_pause())
}

/// Numbers a paused reply among those in a row, or refuses it if there have been too many.
pub(super) fn count_pause(reply: Message, earlier: &[Message]) -> Result<Message, ModelError> {
    let before = rounds(earlier)
        .next()
        .and_then(|(previous, _)| stored_count(previous, PAUSED_TURNS))
        .unwrap_or_default();
    if before >= MAX_PAUSED_TURNS {
        let message = format!(
            "the provider paused the turn more than {MAX_PAUSED_TURNS} times in a row; ask for \
             less at once, or limit the uses of its hosted tools"
        );
        return Err(ModelError::new(ModelErrorKind::InvalidReply, message));
    }
    Ok(reply.with_metadata(PAUSED_TURNS, before + 1))
}

pub(super) fn is_refused(reply: &Message) -> bool {
    reply.finish_reason() == Some(FinishReason::Refusal)
}

/// `reply`, without its calls if the model or a filter has taken it back.
pub(super) fn without_refused_calls(mut reply: Message) -> Message {
    if is_refused(&reply) && reply.tool_calls().next().is_some() {
        tracing::warn!(target: "stategraph", "the calls of a refused reply are dropped, and do not run");
        reply
            .blocks_mut()
            .retain(|block| !matches!(block, Block::ToolCall(_)));
    }
    reply
}

/// Whether `reply` has nothing for the user and nothing to run.
pub(super) fn is_empty(reply: &Message) -> bool {
    reply.blocks().iter().all(|block| match block {
        Block::Text(text) => text.trim().is_empty(),
        Block::Reasoning(_) | Block::Vendor(_) => true,
        Block::ToolCall(_) => is_refused(reply),
        Block::Image(_) | Block::File(_) => false,
    })
}

/// The error for a `reply` to `conversation` that is empty where an answer was due.
///
/// A model whose tools have done the work often stops with nothing to add, so that is no error. The
/// same goes for the provider's own tools, such as one that draws. Nor is a reply an error that
/// records no reason, as in a script.
pub(super) fn missing_answer(reply: &Message, conversation: &[Message]) -> Option<ModelError> {
    if !is_empty(reply) {
        return None;
    }
    let reason = reply.finish_reason()?;
    let follows_user = conversation.last().map(Message::role) == Some(Role::User);
    let has_hosted_work = reply
        .blocks()
        .iter()
        .any(|block| matches!(block, Block::Vendor(_)));
    let message = match &reason {
        FinishReason::Stop if !follows_user || has_hosted_work => return None,
        _ if reason.is_pause() => return None,
        FinishReason::Length => "the model reached its token limit before it wrote an answer; \
                                 raise `max_tokens`, or have it think less"
            .to_owned(),
        FinishReason::Refusal => "the model or a content filter refused, and gave no answer; \
                                  reword the request, or add a `ModelFallback`"
            .to_owned(),
        _ => format!(
            "the model ended with `{}` and wrote no answer; try again, or add a `ModelRetry`",
            reason.as_str()
        ),
    };
    let error = ModelError::new(ModelErrorKind::InvalidReply, message);
    Some(error.with_retryable(reason != FinishReason::Refusal))
}
