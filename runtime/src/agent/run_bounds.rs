//! Tells the start of a run from its later rounds, and keeps an ended run ended.
//!
//! A subgraph and a run without a thread count their steps from 1. A thread's own steps go on from
//! run to run, so there an agent with a `before_agent` hook marks each reply that it goes on after.

use super::{
    marks::{ENDS_RUN, NEXT_STEP},
    middleware::Turn,
    transcript::{has_ended_run, rounds},
};
use crate::{
    engine::{ctx::Ctx, event::withhold_message},
    error::{Error, ErrorKind, NodeError},
    message::{HasMessages, Message},
};

/// Whether this visit to `before_model` is the first of a run.
pub(super) fn is_start<C>(messages: &[Message], ctx: &Ctx<C>) -> bool {
    if ctx.step() <= 1 {
        return true;
    }
    if ctx.thread_id().is_none() {
        return false;
    }
    let mut latest_first = messages.iter().rev();
    let expected = latest_first.find_map(|message| message.metadata().get(NEXT_STEP)?.as_i64());
    // New input, an update and a replay each take steps. After those, the conversation decides.
    expected != Some(ctx.step()) && open_reply(messages).is_none()
}

/// Marks a reply after which `before_model` is due in so many `steps`.
pub(super) fn going_on<C>(reply: Message, ctx: &Ctx<C>, steps: i64) -> Message {
    if ctx.thread_id().is_none() {
        return reply;
    }
    reply.with_metadata(NEXT_STEP, ctx.step().saturating_add(steps))
}

/// The latest reply, if the agent meant to go on after it and the user has not spoken since.
fn open_reply(messages: &[Message]) -> Option<&Message> {
    let (reply, _) = rounds(messages).next()?;
    let is_open = reply.metadata().contains_key(NEXT_STEP) && !has_ended_run(messages);
    is_open.then_some(reply)
}

/// Takes the mark off the latest reply, for a run that a hook has ended before the next one.
pub(super) async fn close<S: HasMessages, C>(turn: &mut Turn<'_, S, C>) {
    if let Some(mut reply) = open_reply(turn.messages()).cloned() {
        reply.metadata_mut().remove(NEXT_STEP);
        rewrite(turn, reply).await;
    }
}

/// The router after `tools` reads the conversation. It must still find that a tool has ended the
/// run, whatever the `after_agent` hooks have written since.
pub(super) async fn keep_ended<S: HasMessages, C>(
    turn: &mut Turn<'_, S, C>,
) -> Result<(), NodeError> {
    if has_ended_run(turn.messages()) {
        return Ok(());
    }
    let Some(last) = turn.messages().last().cloned() else {
        let message = "`after_agent` removed every message after a tool had ended the run; keep \
                       or write one, since the agent records its end there";
        return Err(NodeError::typed(Error::new(
            ErrorKind::InvalidAgent,
            message,
        )));
    };
    rewrite(turn, last.with_metadata(ENDS_RUN, true)).await;
    Ok(())
}

async fn rewrite<S: HasMessages, C>(turn: &mut Turn<'_, S, C>, message: Message) {
    let mut stored = turn.stored.messages().iter().rev();
    if stored.any(|old| old.id() == message.id()) {
        // A reader of the message stream must not take it for a new message.
        withhold_message(message.id().unwrap_or_default()).await;
    }
    turn.write(S::update_messages(message));
}
