//! Writes a conversation as the turns of a Messages request.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::{
    message::{Block, File, FileSource, Image, MediaSource, Message, Role, ToolCall, data_url},
    model::client::{
        family,
        names::wire_name,
        non_empty,
        outgoing::{Outgoing, YOUR_TURN, text_of},
    },
};

/// The vendor's name under which a user can give a block in this API's own form.
const API: &str = "anthropic";
/// Stands in for the user's first turn, which the API needs and trimming can remove.
const OPENING: &str = "(The conversation continues.)";

/// What the user or the assistant says before the other does.
pub(super) struct Turn {
    role: Role,
    pub blocks: Vec<Value>,
}

impl Turn {
    fn of_user(text: &str) -> Self {
        Self {
            role: Role::User,
            blocks: vec![text_block(text)],
        }
    }

    /// Whether the user says more here than the results of calls.
    fn is_question(&self) -> bool {
        self.role == Role::User
            && self
                .blocks
                .iter()
                .any(|block| block["type"] != "tool_result")
    }

    pub fn into_json(self) -> Value {
        let mut turn = json!({ "role": self.role });
        turn["content"] = self.blocks.into();
        turn
    }
}

/// The conversation as turns that alternate, starting with the user's. Neighbouring messages of one
/// role become one turn. Results come right after their calls, so they lead their turn, as the API
/// requires.
pub(super) fn of(outgoing: &Outgoing<'_>) -> Vec<Turn> {
    outgoing.warn_of_names();
    let messages = outgoing.transcript();
    let unpaired = unpaired_calls(outgoing);
    let mut turns: Vec<Turn> = Vec::new();
    for message in messages {
        let (role, mut blocks) = match message.role() {
            Role::System => continue,
            Role::User => (Role::User, contents(&message, outgoing)),
            Role::Tool => (Role::User, vec![result(&message, outgoing)]),
            Role::Assistant => (Role::Assistant, assistant(&message, &unpaired, outgoing)),
        };
        if message.is_cache_breakpoint()
            && let Some(Value::Object(last)) = blocks.last_mut()
        {
            last.insert("cache_control".into(), cache_control());
        }
        match turns.last_mut() {
            Some(last) if last.role == role => last.blocks.extend(blocks),
            _ if blocks.is_empty() => {}
            _ => turns.push(Turn { role, blocks }),
        }
    }
    if turns.first().is_none_or(|first| first.role != Role::User) {
        turns.insert(0, Turn::of_user(OPENING));
    }
    turns
}

/// Gives the last word to the user, unless the model is meant to go on with a turn of its own and
/// can. `takes_prefill` says whether the request's other settings allow that.
pub(super) fn end(turns: &mut Vec<Turn>, takes_prefill: bool, outgoing: &Outgoing<'_>) {
    let Some(last) = turns.last_mut().filter(|last| last.role == Role::Assistant) else {
        return;
    };
    if outgoing
        .last_finish_reason()
        .is_some_and(|reason| reason.is_pause())
    {
        return;
    }
    if !takes_prefill
        || family::refuses_prefill(outgoing.model)
        || outgoing.ends_with_finished_reply()
    {
        turns.push(Turn::of_user(YOUR_TURN));
    } else if let Some(Value::String(text)) = last
        .blocks
        .last_mut()
        .and_then(|block| block.get_mut("text"))
    {
        // The start of a reply may not end in white space.
        text.truncate(text.trim_end().len());
    }
}

/// Whether the model is in a round of calls that it, or another model, began without thinking.
pub(super) fn began_without_thinking(turns: &[Turn]) -> bool {
    let question = turns.iter().rposition(Turn::is_question).unwrap_or(0);
    match &turns[question..] {
        [_, first, _, ..] => !first.blocks.first().is_some_and(is_thinking),
        _ => false,
    }
}

/// The container in which the provider ran code, if the model is still in that turn.
pub(super) fn container<'a>(outgoing: &Outgoing<'a>) -> Option<&'a str> {
    let latest = outgoing.request.messages().iter().rev();
    let mut turn = latest.take_while(|message| message.role() != Role::User);
    turn.find_map(|message| message.vendor().get(outgoing.vendor)?["container"].as_str())
}

/// The ids of the hosted tools' calls that the API would refuse: those that had no result when the
/// user spoke again, and those of which trimming has left only the result.
fn unpaired_calls<'a>(outgoing: &Outgoing<'a>) -> HashSet<&'a str> {
    let mut unpaired = HashSet::new();
    let mut open = HashSet::new();
    for message in outgoing.request.messages() {
        if message.role() == Role::User {
            unpaired.extend(open.drain());
        }
        let blocks = message.blocks().iter();
        for block in blocks.filter_map(|block| outgoing.own_block(block, API)) {
            if block["type"] == "server_tool_use" || block["type"] == "mcp_tool_use" {
                open.extend(block["id"].as_str());
            } else if let Some(id) = block["tool_use_id"].as_str()
                && !open.remove(id)
            {
                unpaired.insert(id);
            }
        }
    }
    unpaired
}

fn assistant(message: &Message, unpaired: &HashSet<&str>, outgoing: &Outgoing<'_>) -> Vec<Value> {
    let blocks = message.blocks().iter();
    let mut blocks: Vec<_> = blocks
        .filter_map(|block| assistant_block(block, outgoing))
        .collect();
    blocks.retain(|block| {
        let id = block["id"].as_str().or(block["tool_use_id"].as_str());
        id.is_none_or(|id| !unpaired.contains(id))
    });
    if !outgoing.replays_reasoning {
        blocks.retain(|block| !is_thinking(block));
    }
    // Thinking that led to nothing, as at the token limit, may not end a turn.
    while blocks.last().is_some_and(is_thinking) {
        blocks.pop();
    }
    blocks
}

fn assistant_block(block: &Block, outgoing: &Outgoing<'_>) -> Option<Value> {
    match block {
        Block::Text(_) => content(block, Role::Assistant, outgoing),
        Block::ToolCall(call) => Some(tool_use(call, outgoing)),
        // Reasoning without a signature is another vendor's or was cut off, and the API would
        // refuse it.
        Block::Reasoning(reasoning) => {
            let signature = non_empty(&reasoning.vendor().get(outgoing.vendor)?["signature"])?;
            let text = reasoning.text();
            Some(json!({ "type": "thinking", "thinking": text, "signature": signature }))
        }
        Block::Vendor(data) if let Some(own) = data.get(outgoing.vendor) => Some(own.clone()),
        _ => {
            outgoing.skip_in_reply(block);
            None
        }
    }
}

fn tool_use(call: &ToolCall, outgoing: &Outgoing<'_>) -> Value {
    let mut block = json!({
        "type": "tool_use",
        "id": wire_name(call.id()),
        "name": wire_name(call.name()),
        "input": serde_json::from_str(call.arguments()).unwrap_or_else(|_| json!({})),
    });
    if let Some(caller) = call
        .vendor()
        .get(outgoing.vendor)
        .and_then(|data| data.get("caller"))
    {
        block["caller"] = caller.clone();
    }
    block
}

fn result(message: &Message, outgoing: &Outgoing<'_>) -> Value {
    let id = wire_name(message.tool_call_id().unwrap_or_default());
    let mut result = json!({ "type": "tool_result", "tool_use_id": id });
    let mut blocks = contents(message, outgoing);
    if message.is_error() {
        result["is_error"] = true.into();
        if blocks.is_empty() {
            blocks.push(text_block("The tool failed."));
        }
    }
    if !blocks.is_empty() {
        result["content"] = blocks.into();
    }
    result
}

/// The blocks of a user's message or a result.
fn contents(message: &Message, outgoing: &Outgoing<'_>) -> Vec<Value> {
    let blocks = message.blocks().iter();
    blocks
        .filter_map(|block| content(block, message.role(), outgoing))
        .collect()
}

fn content(block: &Block, role: Role, outgoing: &Outgoing<'_>) -> Option<Value> {
    let content = match block {
        // The API refuses blank text.
        Block::Text(text) if text.trim().is_empty() => return None,
        // This was a reply before it got another role.
        Block::Reasoning(_) => return None,
        Block::Text(text) => Some(text_block(text)),
        Block::Image(picture) => Some(image(picture)),
        Block::File(file) => document(file),
        Block::ToolCall(_) | Block::Vendor(_) => match outgoing.own_block(block, API) {
            Some(block) if is_thinking(block) => return None,
            own => own.cloned(),
        },
    };
    Some(content.unwrap_or_else(|| text_block(&outgoing.leave_out(block, role))))
}

fn image(image: &Image) -> Value {
    let source = match image.source() {
        // This API takes no `data:` URL as such.
        MediaSource::Url(url) => match data_url::split(url) {
            Some((media_type, data)) => base64_source(media_type, data),
            None => json!({ "type": "url", "url": url }),
        },
        MediaSource::Base64 { media_type, data } => base64_source(media_type, data),
    };
    json!({ "type": "image", "source": source })
}

/// `None` for a file that is neither a PDF nor text.
fn document(file: &File) -> Option<Value> {
    let source = match file.source() {
        FileSource::Url(url) => json!({ "type": "url", "url": url }),
        FileSource::Uploaded(id) => json!({ "type": "file", "file_id": id }),
        FileSource::Base64 { media_type, data } if media_type == "application/pdf" => {
            base64_source(media_type, data)
        }
        FileSource::Base64 { .. } => {
            json!({ "type": "text", "media_type": "text/plain", "data": text_of(file)? })
        }
    };
    let mut document = json!({ "type": "document", "source": source });
    if let Some(name) = file.name() {
        document["title"] = name.into();
    }
    Some(document)
}

fn base64_source(media_type: &str, data: &str) -> Value {
    json!({ "type": "base64", "media_type": media_type, "data": data })
}

pub(super) fn text_block(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

pub(super) fn cache_control() -> Value {
    json!({ "type": "ephemeral" })
}

pub(super) fn is_thinking(block: &Value) -> bool {
    block["type"] == "thinking" || block["type"] == "redacted_thinking"
}
