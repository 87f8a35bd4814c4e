//! LangChain's agent as ours.
//!
//! There each hook of a middleware is a node, each tool call is a sent task, and one interrupt holds
//! back all calls of a reply. Here there are three nodes, and `tools` asks about each call.

use super::{
    due::Due,
    level::{BEFORE_MODEL, Level, MODEL, TOOLS},
};
use crate::{
    engine::{ctx::keys::branch_key, graph::erased::ErasedState},
    error::Error,
    message::{Message, Role, ToolCall},
    state::schema::ADD_MESSAGES,
    storage::record::{StoredFrontier, StoredTask},
};

/// Our node that does the work of one of LangChain's.
pub(super) fn node_for<'n>(level: &Level<'n>, theirs: &'n str) -> &'n str {
    let name = level.mapping.node(theirs);
    match name.rsplit_once('.') {
        Some((_, "before_agent" | "before_model")) => BEFORE_MODEL,
        Some((_, "after_model" | "after_agent")) => MODEL,
        _ => name,
    }
}

/// Whether the node is a hook that follows the model, whose reply is stored by then.
pub(super) fn follows_model(theirs: &str) -> bool {
    theirs.ends_with(".after_model") || theirs.ends_with(".after_agent")
}

pub(super) fn frontier(
    level: &Level<'_>,
    due: &Due,
    state: &dyn ErasedState,
) -> Result<StoredFrontier, Error> {
    let mut next = StoredFrontier::default();
    let Some(task) = due.tasks.first() else {
        return Ok(next);
    };
    let has_open_calls = count_open_calls(level, state) > 0;
    let node = match node_for(level, &task.node) {
        _ if follows_model(&task.node) && !has_open_calls => return Ok(next),
        _ if follows_model(&task.node) => TOOLS,
        TOOLS if !has_open_calls => BEFORE_MODEL,
        BEFORE_MODEL => BEFORE_MODEL,
        _ => level.topology().name_of(level.node(&task.node)?),
    };
    next.tasks.push(StoredTask::of(node));
    Ok(next)
}

/// A call of the last reply, and the place that `tools` gives it if it has no result yet.
pub(super) type Call<'s> = (&'s ToolCall, Option<usize>);

pub(super) fn calls<'s>(level: &Level<'_>, state: &'s dyn ErasedState) -> Vec<Call<'s>> {
    let mut fields = level.wiring.schema.fields.iter();
    let field = fields.position(|field| field.reducer == ADD_MESSAGES);
    let messages = field
        .and_then(|field| state.messages(field))
        .unwrap_or_default();
    let Some(last) = messages
        .iter()
        .rposition(|message| message.role() == Role::Assistant)
    else {
        return Vec::new();
    };
    let mut answered = Vec::from_iter(messages[last..].iter().filter_map(Message::tool_call_id));
    let mut places = 0..;
    let mut calls = Vec::new();
    for call in messages[last].tool_calls() {
        // A result answers only one call, although several may have its id.
        let result = answered.iter().position(|id| *id == call.id());
        match result {
            Some(at) => {
                answered.swap_remove(at);
                calls.push((call, None));
            }
            None => calls.push((call, places.next())),
        }
    }
    calls
}

pub(super) fn count_open_calls(level: &Level<'_>, state: &dyn ErasedState) -> usize {
    let calls = calls(level, state);
    calls.iter().filter(|(_, place)| place.is_some()).count()
}

/// The branch in which `tools` runs the call at `place`.
pub(super) fn branch(place: usize) -> String {
    branch_key("", &place.to_string())
}
