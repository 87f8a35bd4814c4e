//! Writes a Messages request.

use serde_json::{Value, json};

use crate::{
    message::{Block, MediaSource, Message, Role},
    model::{
        ModelRequest, ToolChoice, ToolSpec,
        client::{exchange::ChatClient, names::wire_name, non_empty, schema},
        repair_transcript,
    },
};

/// Stands in for the user's first turn, which the API needs and trimming can remove.
const OPENING: &str = "(The conversation continues.)";

/// Whether an Anthropic model thinks before it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Thinking {
    /// It does not.
    Disabled,
    /// It decides for itself.
    Adaptive,
    /// It does, for up to this many tokens: at least 1,024, and fewer than `max_tokens`. A request
    /// that forces a tool call, or whose own `max_tokens` leaves no room, is sent with thinking
    /// disabled.
    Budget(u32),
}

/// `request` always has a `max_tokens`, because the builder gives the client a default.
pub(super) fn body(
    client: &ChatClient,
    request: &ModelRequest<'_>,
    mut thinking: Option<Thinking>,
) -> Value {
    let max_tokens = request.max_tokens();
    let stream = !client.settings.unstreamed;
    let mut body = json!({ "model": client.model, "max_tokens": max_tokens, "stream": stream });
    body["messages"] = turns(request.messages(), &client.vendor);
    if let Some(system) = system(request) {
        body["system"] = system.into();
    }
    let forces_tool = matches!(
        request.tool_choice(),
        ToolChoice::Required | ToolChoice::Tool(_)
    );
    if let Some(Thinking::Budget(tokens)) = thinking
        && (forces_tool || max_tokens.is_some_and(|limit| tokens >= limit))
    {
        thinking = Some(Thinking::Disabled);
    }
    if let Some(thinking) = thinking {
        body["thinking"] = match thinking {
            Thinking::Disabled => json!({ "type": "disabled" }),
            Thinking::Adaptive => json!({ "type": "adaptive" }),
            Thinking::Budget(tokens) => json!({ "type": "enabled", "budget_tokens": tokens }),
        };
    }
    // The API refuses a temperature for a model that thinks.
    if let (Some(temperature), None | Some(Thinking::Disabled)) = (request.temperature(), thinking)
    {
        body["temperature"] = temperature.into();
    }
    if let Some(output) = request.response_schema() {
        let schema = schema::strict(output.schema()).unwrap_or_else(|| output.schema().clone());
        body["output_config"] = json!({ "format": { "type": "json_schema", "schema": schema } });
    }
    if !request.tools().is_empty() {
        body["tools"] = request.tools().iter().map(tool).collect();
        body["tool_choice"] = match request.tool_choice() {
            ToolChoice::Auto => json!({ "type": "auto" }),
            ToolChoice::None => json!({ "type": "none" }),
            ToolChoice::Required => json!({ "type": "any" }),
            ToolChoice::Tool(name) => json!({ "type": "tool", "name": wire_name(name) }),
        };
    }
    body
}

fn tool(spec: &ToolSpec) -> Value {
    json!({
        "name": wire_name(spec.name()),
        "description": spec.description(),
        "input_schema": schema::of_arguments(spec.parameters()),
    })
}

/// The request's prompt, then every system message.
fn system(request: &ModelRequest<'_>) -> Option<String> {
    let mut texts = Vec::from_iter(request.system_prompt().map(Into::into));
    for message in request.messages() {
        if message.role() == Role::System {
            texts.push(message.text());
        }
    }
    texts.retain(|text| !is_blank(text));
    (!texts.is_empty()).then(|| texts.join("\n\n"))
}

/// The conversation as turns that alternate, starting with the user's. Neighbouring messages of one
/// role become one turn. Results come right after their calls, so they lead their turn, as the API
/// requires.
fn turns(messages: &[Message], vendor: &str) -> Value {
    let mut turns: Vec<(&str, Vec<Value>)> = vec![("user", Vec::new())];
    for message in repair_transcript(messages) {
        let (role, blocks) = match message.role() {
            Role::System => continue,
            Role::User => ("user", contents(&message)),
            Role::Tool => ("user", vec![result(&message)]),
            Role::Assistant => ("assistant", assistant(&message, vendor)),
        };
        match turns.last_mut() {
            Some((last_role, earlier)) if *last_role == role => earlier.extend(blocks),
            _ if blocks.is_empty() => {}
            _ => turns.push((role, blocks)),
        }
    }
    if turns[0].1.is_empty() {
        turns[0].1.push(json!({ "type": "text", "text": OPENING }));
    }
    // The model continues a final turn of its own, which therefore may not end in white space.
    if let Some(("assistant", blocks)) = turns.last_mut()
        && let Some(Value::String(text)) = blocks.last_mut().and_then(|block| block.get_mut("text"))
    {
        text.truncate(text.trim_end().len());
    }
    turns
        .into_iter()
        .map(|(role, blocks)| json!({ "role": role, "content": blocks }))
        .collect()
}

fn assistant(message: &Message, vendor: &str) -> Vec<Value> {
    let mut blocks: Vec<_> = message
        .blocks()
        .iter()
        .filter_map(|block| assistant_block(block, vendor))
        .collect();
    // Thinking that led to nothing, as at the token limit, may not end a turn.
    while let Some(last) = blocks.last()
        && (last["type"] == "thinking" || last["type"] == "redacted_thinking")
    {
        blocks.pop();
    }
    blocks
}

fn assistant_block(block: &Block, vendor: &str) -> Option<Value> {
    match block {
        Block::Text(_) => content(block),
        Block::ToolCall(call) => Some(json!({
            "type": "tool_use",
            "id": wire_name(call.id()),
            "name": wire_name(call.name()),
            "input": serde_json::from_str(call.arguments()).unwrap_or_else(|_| json!({})),
        })),
        // Reasoning without a signature is another vendor's or was cut off, and the API would
        // refuse it.
        Block::Reasoning(reasoning) => {
            let signature = non_empty(&reasoning.vendor().get(vendor)?["signature"])?;
            let text = reasoning.text();
            Some(json!({ "type": "thinking", "thinking": text, "signature": signature }))
        }
        Block::Vendor(data) => data.get(vendor).cloned(),
        Block::Image(_) | Block::File(_) => None,
    }
}

fn result(message: &Message) -> Value {
    let id = wire_name(message.tool_call_id().unwrap_or_default());
    let mut result = json!({ "type": "tool_result", "tool_use_id": id });
    let mut blocks = contents(message);
    if message.is_error() {
        result["is_error"] = true.into();
        if blocks.is_empty() {
            blocks.push(json!({ "type": "text", "text": "The tool failed." }));
        }
    }
    if !blocks.is_empty() {
        result["content"] = blocks.into();
    }
    result
}

/// The text and images of `message`.
fn contents(message: &Message) -> Vec<Value> {
    message.blocks().iter().filter_map(content).collect()
}

/// `None` for anything but an image or text, and for blank text, which the API refuses.
fn content(block: &Block) -> Option<Value> {
    let source = match block {
        Block::Text(text) if !is_blank(text) => {
            return Some(json!({ "type": "text", "text": text.as_str() }));
        }
        Block::Image(image) => match image.source() {
            MediaSource::Url(url) => json!({ "type": "url", "url": url }),
            MediaSource::Base64 { media_type, data } => {
                json!({ "type": "base64", "media_type": media_type, "data": data })
            }
        },
        _ => return None,
    };
    Some(json!({ "type": "image", "source": source }))
}

fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}
