//! How an agent reads a conversation.

use std::borrow::Borrow;

use super::marks::{ENDS_RUN, INVALID_CALL, INVALID_ROUNDS, SUMMARIZATION};
use crate::{
    message::{HasMessages, Message, MessageOp, Role, ToolCall},
    state::ops,
};

/// Whether [`Summarization`](super::Summarization) wrote this message in place of older ones. Its
/// [`source`](Message::source) is then `summarization`.
pub fn is_summary(message: &Message) -> bool {
    message.source() == Some(SUMMARIZATION)
}

/// Whether the model's latest reply has calls without a result:
/// `agent -> if tools_condition { tools } else { END }`.
pub fn tools_condition<S: HasMessages>(state: &S) -> bool {
    !pending_calls(state.messages()).is_empty()
}

/// Whether a result of the latest round [ends the run](super::Tool::ends_run), for a loop that is
/// wired by hand: `tools -> if tool_ended_run { END } else { agent }`.
pub fn tool_ended_run<S: HasMessages>(state: &S) -> bool {
    has_ended_run(state.messages())
}

/// [`tool_ended_run`] for a conversation.
pub(super) fn has_ended_run(messages: &[Message]) -> bool {
    let latest = rounds(messages).next();
    latest.is_some_and(|(_, results)| results.iter().any(ends_run))
        || messages.last().is_some_and(ends_run)
}

fn ends_run(message: &Message) -> bool {
    message.metadata().contains_key(ENDS_RUN)
}

/// Whether the user wrote `message`. A summary or a reminder has the user's role too, but also a
/// source.
pub(super) fn is_from_person(message: &Message) -> bool {
    message.role() == Role::User && message.source().is_none()
}

/// The messages since the person last spoke.
pub(super) fn current_run(messages: &[Message]) -> &[Message] {
    let latest = messages.iter().rposition(is_from_person);
    &messages[latest.map_or(0, |at| at + 1)..]
}

/// The model's replies since the person last spoke, newest first, each with the messages that
/// follow it.
pub(super) fn rounds(mut messages: &[Message]) -> impl Iterator<Item = (&Message, &[Message])> {
    std::iter::from_fn(move || {
        let at = messages
            .iter()
            .rposition(|message| message.role() == Role::Assistant || is_from_person(message))?;
        let reply = &messages[at];
        let after = &messages[at + 1..];
        messages = &messages[..at];
        (reply.role() == Role::Assistant).then_some((reply, after))
    })
}

/// The calls of `reply` that are not among the `answered` ids. Each of those answers only one call,
/// since some servers give several calls the same id.
pub(super) fn unanswered<'a>(reply: &'a Message, mut answered: Vec<&str>) -> Vec<&'a ToolCall> {
    let mut open = Vec::new();
    for call in reply.tool_calls() {
        if let Some(at) = answered.iter().position(|id| *id == call.id()) {
            answered.swap_remove(at);
        } else {
            open.push(call);
        }
    }
    open
}

/// The calls of the latest reply that have no result yet.
pub(super) fn pending_calls(messages: &[Message]) -> Vec<&ToolCall> {
    let Some((reply, after)) = rounds(messages).next() else {
        return Vec::new();
    };
    let answered = after.iter().filter_map(Message::tool_call_id).collect();
    unanswered(reply, answered)
}

pub(super) fn error_result(call: &ToolCall, text: impl Into<String>) -> Message {
    Message::tool_error(call.id(), text).with_name(call.name())
}

/// What matters about a result that an update writes.
pub(super) struct WrittenResult {
    pub(super) call_id: String,
    pub(super) is_invalid: bool,
    pub(super) ends_run: bool,
}

/// The tool results that `update` writes.
pub(super) fn results_in<S: HasMessages>(update: &S::Update) -> Vec<WrittenResult> {
    let mut results = Vec::new();
    ops::each_op::<S>(update, &mut |op| {
        if let Some(MessageOp::Put(message)) = op.downcast_ref()
            && let Some(call_id) = message.tool_call_id()
        {
            results.push(WrittenResult {
                call_id: call_id.to_owned(),
                is_invalid: is_invalid(message),
                ends_run: ends_run(message),
            });
        }
    });
    results
}

/// Whether a result in `update`, or an earlier one of its round, says to end the run.
pub(super) fn may_end_run<S: HasMessages>(state: &S, update: &S::Update) -> bool {
    has_ended_run(state.messages()) || results_in::<S>(update).iter().any(|result| result.ends_run)
}

/// The error results in `update`, with `text` in place of their own.
pub(super) fn reworded<S: HasMessages>(update: &S::Update, text: &str) -> S::Update {
    let mut results = Vec::new();
    ops::each_op::<S>(update, &mut |op| {
        if let Some(MessageOp::Put(message)) = op.downcast_ref()
            && let Some(call_id) = message.tool_call_id()
        {
            let name = message.name().unwrap_or_default();
            results.push(Message::tool_error(call_id, text).with_name(name));
        }
    });
    S::update_messages(results)
}

/// How many of the latest rounds in a row had only invalid calls.
pub(super) fn invalid_rounds(messages: &[Message]) -> usize {
    let mut count = 0;
    for (reply, after) in rounds(messages) {
        let mut results = after
            .iter()
            .filter(|message| message.role() == Role::Tool)
            .peekable();
        if results.peek().is_none() || !results.all(is_invalid) {
            break;
        }
        count += 1;
        if let Some(earlier) = stored_count(reply, INVALID_ROUNDS) {
            return earlier.saturating_add(count);
        }
    }
    count
}

/// The number in the metadata of `message` under `key`.
pub(super) fn stored_count(message: &Message, key: &str) -> Option<usize> {
    message.metadata().get(key)?.as_u64()?.try_into().ok()
}

fn is_invalid(result: &Message) -> bool {
    result.metadata().contains_key(INVALID_CALL)
}

/// How many system messages the conversation opens with.
pub(super) fn instructions(messages: &[impl Borrow<Message>]) -> usize {
    messages
        .iter()
        .take_while(|message| Borrow::<Message>::borrow(*message).role() == Role::System)
        .count()
}

/// Moves `cut` back until no result behind it is parted from its call.
pub(super) fn whole_group_cut(messages: &[impl Borrow<Message>], cut: usize) -> usize {
    let role = |at: usize| messages[at].borrow().role();
    let mut before_next_reply = (cut..messages.len()).take_while(|&at| role(at) != Role::Assistant);
    if before_next_reply.all(|at| role(at) != Role::Tool) {
        return cut;
    }
    // Results with no reply before them are orphans, which the clients leave out of a request.
    (0..cut)
        .rfind(|&at| role(at) == Role::Assistant)
        .unwrap_or(cut)
}
