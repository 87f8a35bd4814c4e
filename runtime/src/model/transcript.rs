//! Turns any list of messages into one that a provider accepts.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet, VecDeque},
};

use serde_json::{Map, Value, json};

use crate::message::{Block, Message, Role, ToolCall};

const NO_RESULT: &str =
    "This call has no result: it was cancelled or interrupted, and may or may not have run.";

/// Makes a transcript acceptable to a provider, whatever was cancelled, dropped or trimmed. Our
/// clients do this to every request; call it in a [`ChatModel`](super::ChatModel) of your own.
/// Sound messages are borrowed, not copied.
///
/// - Results come right after the message that called for them, in the order of the calls.
/// - A call without a result gets an error result.
/// - A result without a call is left out, and so is a second result for one call.
/// - A call id that is empty or was used before is replaced, in the call and in its result.
/// - Arguments that are no JSON object become `{"invalid_json": "<the text>"}`, or `{}` if they are
///   blank.
///
/// ```
/// use stategraph::{model::repair_transcript, prelude::*};
///
/// let call = Message::new(Role::Assistant).with_block(ToolCall::new("1", "search", "{}"));
/// let messages = [call, Message::user("Never mind.")];
/// let repaired = repair_transcript(&messages);
/// assert!(repaired[1].is_error() && repaired[1].tool_call_id() == Some("1"));
/// ```
pub fn repair_transcript(messages: &[Message]) -> Vec<Cow<'_, Message>> {
    let mut results = result_of_each_call(messages).into_iter();
    let mut used_ids = HashSet::new();
    let mut repaired = Vec::with_capacity(messages.len());
    for message in messages {
        match message.role() {
            // A result is added behind its call.
            Role::Tool => {}
            Role::Assistant => {
                let calls: Vec<_> = message
                    .tool_calls()
                    .map(|call| repair_call(call, &mut used_ids))
                    .collect();
                repaired.push(with_calls(message, &calls));
                for (call, result) in calls.iter().zip(&mut results) {
                    repaired.push(repair_result(call, result));
                }
            }
            _ => repaired.push(Cow::Borrowed(message)),
        }
    }
    repaired
}

/// How many results [`repair_transcript`] leaves out.
#[cfg(any(feature = "anthropic", feature = "openai"))]
pub(super) fn unclaimed_results(messages: &[Message]) -> usize {
    let results = messages
        .iter()
        .filter(|message| message.role() == Role::Tool);
    results.count() - result_of_each_call(messages).iter().flatten().count()
}

/// One entry for each call of the transcript, in order. Some servers reuse ids, so a result belongs
/// to the latest message before it that has a call with its id.
fn result_of_each_call(messages: &[Message]) -> Vec<Option<&Message>> {
    let mut results = Vec::new();
    let mut unanswered: HashMap<&str, VecDeque<usize>> = HashMap::new();
    for message in messages {
        if message.role() == Role::Assistant {
            for call in message.tool_calls() {
                unanswered.remove(call.id());
            }
            for call in message.tool_calls() {
                let places = unanswered.entry(call.id()).or_default();
                places.push_back(results.len());
                results.push(None);
            }
        } else if message.role() == Role::Tool
            && let Some(id) = message.tool_call_id()
            && let Some(place) = unanswered.get_mut(id).and_then(VecDeque::pop_front)
        {
            results[place] = Some(message);
        }
    }
    results
}

/// `result` under the id of the repaired `call`, or an error result if there is none.
fn repair_result<'a>(call: &ToolCall, result: Option<&'a Message>) -> Cow<'a, Message> {
    match result {
        Some(result) if result.tool_call_id() == Some(call.id()) => Cow::Borrowed(result),
        Some(result) => Cow::Owned(result.clone().with_tool_call_id(call.id())),
        None => Cow::Owned(Message::tool_error(call.id(), NO_RESULT).with_name(call.name())),
    }
}

/// `call` with an id that is not among `used_ids`, and with arguments that are a JSON object.
fn repair_call<'a>(call: &'a ToolCall, used_ids: &mut HashSet<String>) -> Cow<'a, ToolCall> {
    let mut id = call.id().to_owned();
    while id.is_empty() || used_ids.contains(&id) {
        id = format!("{id}_{}", used_ids.len());
    }
    used_ids.insert(id.clone());
    let arguments = match call.arguments() {
        text if serde_json::from_str::<Map<String, Value>>(text).is_ok() => Cow::Borrowed(text),
        text if text.trim().is_empty() => "{}".into(),
        text => json!({ "invalid_json": text }).to_string().into(),
    };
    if id == call.id() && arguments == call.arguments() {
        return Cow::Borrowed(call);
    }
    Cow::Owned(call.rewritten(id, arguments.into_owned()))
}

/// `message` with `calls` in place of its own. It is copied only if a call was repaired.
fn with_calls<'a>(message: &'a Message, calls: &[Cow<'_, ToolCall>]) -> Cow<'a, Message> {
    if calls.iter().all(|call| matches!(call, Cow::Borrowed(_))) {
        return Cow::Borrowed(message);
    }
    let mut calls = calls
        .iter()
        .map(|call| Block::ToolCall(call.as_ref().clone()));
    let blocks = message.blocks().iter().filter_map(|block| match block {
        Block::ToolCall(_) => calls.next(),
        other => Some(other.clone()),
    });
    Cow::Owned(message.clone().with_blocks(blocks))
}
