//! LangChain's agent as ours.
//!
//! There each hook of a middleware is a node, each tool call is a sent task, and one interrupt holds
//! back all calls of a reply. Here there are three nodes, and `tools` asks about each call.

use serde_json::{Value, json};

use super::{
    due::Due,
    level::{BEFORE_MODEL, Level, MODEL, TOOLS},
    report::damaged,
};
use crate::{
    app::json::output::ADD_MESSAGES,
    engine::graph::erased::ErasedState,
    error::Error,
    message::{Message, Role, ToolCall},
    storage::record::{StoredFrontier, StoredTask},
};

pub(super) const TOOL_APPROVAL: &str = "stategraph.tool_approval";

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
    let has_open_calls = !open_calls(level, state).is_empty();
    let node = match node_for(level, &task.node) {
        _ if follows_model(&task.node) && !has_open_calls => return Ok(next),
        _ if follows_model(&task.node) => TOOLS,
        TOOLS if !has_open_calls => BEFORE_MODEL,
        BEFORE_MODEL => BEFORE_MODEL,
        _ => level.topology().name_of(level.node(&task.node)?),
    };
    next.tasks.push(StoredTask {
        node: node.into(),
        payload: None,
        version: 0,
    });
    Ok(next)
}

/// The calls of the last reply that have no result, in the order of the places that `tools` gives
/// them.
pub(super) fn open_calls<'s>(level: &Level<'_>, state: &'s dyn ErasedState) -> Vec<&'s ToolCall> {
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
    let answered = Vec::from_iter(messages[last..].iter().filter_map(Message::tool_call_id));
    let calls = messages[last].tool_calls();
    calls
        .filter(|call| !answered.contains(&call.id()))
        .collect()
}

/// The branch in which `tools` runs the call at `place`.
pub(super) fn branch(place: usize) -> String {
    let name = place.to_string();
    format!("{}:{name}/", name.len())
}

/// Our question for each call that an interrupt of `HumanInTheLoopMiddleware` is about, with the
/// place of that call. `None` for any other interrupt.
pub(super) fn approvals(
    interrupt: &Value,
    calls: &[&ToolCall],
) -> Result<Option<Vec<(usize, Value)>>, Error> {
    let Some(requests) = interrupt["action_requests"].as_array() else {
        return Ok(None);
    };
    let mut calls = calls.iter().enumerate();
    let mut questions = Vec::new();
    for (number, request) in requests.iter().enumerate() {
        let is_meant = |(_, call): &(usize, &&ToolCall)| {
            request["name"] == call.name()
                && call
                    .parse_arguments::<Value>()
                    .is_ok_and(|given| given == request["args"])
        };
        let allowed = &interrupt["review_configs"][number]["allowed_decisions"];
        let found = calls.find(is_meant).filter(|_| allowed.is_array());
        let (place, call) =
            found.ok_or_else(|| damaged("an approval is about no open tool call"))?;
        let question = json!({
            "tool_call_id": call.id(),
            "name": call.name(),
            "arguments": request["args"],
            "description": request["description"].as_str().unwrap_or_default(),
            "allowed_decisions": allowed,
        });
        questions.push((place, question));
    }
    Ok(Some(questions))
}
