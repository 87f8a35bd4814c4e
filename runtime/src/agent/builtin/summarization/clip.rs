//! Cuts the middle out of tool results that are too large for the model's window.
//!
//! No summary can replace the results that the model has yet to see, so only this lets their round
//! go on. It changes the request and never the state.

use std::sync::atomic::AtomicBool;

use super::view::count_tokens;
use crate::{
    agent::{
        builtin::size::TokenCounter,
        middleware::{ModelCall, NextModel},
    },
    error::NodeError,
    message::{Block, HasMessages, Message, Role},
    model::{ModelReply, ModelRequest},
};

/// In characters. A result of this length is not what fills a window.
const SHORTEST: usize = 1_000;

/// Makes the call, with the longest results halved as often as it takes to fit.
pub(super) async fn call_within_window<S: HasMessages, C: Send + Sync + 'static>(
    call: ModelCall<'_, S, C>,
    next: NextModel<'_, S, C>,
    counter: &dyn TokenCounter,
) -> Result<ModelReply, NodeError> {
    let messages = call.request().messages();
    let window = call.model().input_window();
    let mut limit = window.and_then(|window| limit_for(call.request(), window, counter));
    loop {
        let has_overflowed = AtomicBool::new(false);
        let mut attempt = call.borrowed();
        attempt.has_overflowed = Some(&has_overflowed);
        if let Some(characters) = limit {
            tracing::warn!(
                target: "stategraph",
                characters,
                "tool results do not fit the model's window, so it gets only the start and the end \
                 of the longest; have the tool return less"
            );
            attempt = attempt.with_messages(clipped(messages, characters));
        }
        let result = next.run(attempt).await;
        if result.is_ok() || !has_overflowed.into_inner() {
            return result;
        }
        // The window is unknown, or the count was too low.
        limit = halved(limit.unwrap_or_else(|| longest_result(messages)));
        if limit.is_none() {
            return result;
        }
    }
}

fn halved(characters: usize) -> Option<usize> {
    Some(characters / 2).filter(|&half| half >= SHORTEST)
}

/// The length of a result at which `request` fits, if it surely does not fit as it is.
fn limit_for(request: &ModelRequest<'_>, window: u64, counter: &dyn TokenCounter) -> Option<usize> {
    let messages = request.messages();
    let mut limit = halved(longest_result(messages))?;
    let prompt = counter.count(&Message::system(
        request.system_prompt().unwrap_or_default(),
    ));
    let room = window.saturating_sub(prompt);
    // Middleware further in may leave out what is older, but not the latest round.
    let round = messages
        .iter()
        .rposition(|each| each.role() == Role::Assistant)?;
    if count_tokens(&messages[round..], counter) <= room {
        return None;
    }
    // A quarter stays free for the tools' specs, and for the error of the count.
    while count_tokens(&clipped(messages, limit), counter) > room - room / 4 {
        limit = halved(limit)?;
    }
    Some(limit)
}

fn longest_result(messages: &[Message]) -> usize {
    let results = messages.iter().filter(|each| each.role() == Role::Tool);
    let lengths = results.map(|result| result.text().chars().count());
    lengths.max().unwrap_or_default()
}

/// `messages`, with at most `limit` characters of each result's text.
fn clipped(messages: &[Message], limit: usize) -> Vec<Message> {
    let mut messages = messages.to_vec();
    for result in messages.iter_mut().filter(|each| each.role() == Role::Tool) {
        let text = result.text();
        let length = text.chars().count();
        if length <= limit {
            continue;
        }
        let start: String = text.chars().take(limit / 2).collect();
        let end: String = text.chars().skip(length - limit / 2).collect();
        let omitted = length - limit / 2 * 2;
        let shorter = format!(
            "{start}\n[{omitted} characters are left out here, because the result is too long.]\n{end}"
        );
        let blocks = result.blocks_mut();
        blocks.retain(|block| !matches!(block, Block::Text(_)));
        blocks.insert(0, shorter.into());
    }
    messages
}
