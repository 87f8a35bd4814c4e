//! Writes a Responses request. The server stores nothing, so the request names nothing that the
//! server would have to look up.

use serde_json::{Value, json};

use super::decode::ResponsesDecoder;
use crate::{
    message::{Block, File, FileSource, Message, Role, ToolCall, data_url},
    model::{
        ToolChoice,
        client::{
            exchange::Protocol,
            family,
            names::wire_name,
            non_empty,
            outgoing::{Outgoing, YOUR_TURN, text_of},
        },
        openai::wire,
    },
};

/// The vendor's name under which a user can give a part in this API's own form.
const API: &str = "openai-responses";

/// The Responses API, with the settings that only it has.
#[derive(Clone, Debug)]
pub(super) struct Responses {
    pub strict_tools: bool,
}

impl Protocol for Responses {
    const PROVIDER: &str = "openai";

    type Decoder = ResponsesDecoder;

    fn body(&self, outgoing: &Outgoing<'_>) -> Value {
        let request = outgoing.request;
        let stream = !outgoing.settings.unstreamed;
        let mut body = json!({ "model": outgoing.model, "store": false, "stream": stream });
        body["input"] = input(outgoing).into();
        if let Some(prompt) = request.system_prompt().filter(|prompt| !prompt.is_empty()) {
            body["instructions"] = prompt.into();
        }
        // A model that does not reason refuses to be asked for its reasoning.
        if outgoing.replays_reasoning && !family::is(outgoing.model, "gpt-4") {
            body["include"] = json!(["reasoning.encrypted_content"]);
        }
        if let Some(tokens) = request.max_tokens() {
            body["max_output_tokens"] = tokens.into();
        }
        if let Some(temperature) = wire::temperature(outgoing, true) {
            body["temperature"] = temperature.into();
        }
        if let Some(effort) = outgoing.settings.effort {
            body["reasoning"] = json!({ "effort": effort.name() });
        }
        if let Some(output) = request.response_schema() {
            let mut format = wire::json_schema(output);
            format["type"] = "json_schema".into();
            body["text"] = json!({ "format": format });
        }
        if outgoing.has_tool_choice() {
            self.add_tools(&mut body, outgoing);
        }
        body
    }
}

impl Responses {
    fn add_tools(&self, body: &mut Value, outgoing: &Outgoing<'_>) {
        let mut tools = Vec::new();
        for spec in outgoing.request.tools() {
            let mut tool = wire::function(spec, self.strict_tools);
            tool["type"] = "function".into();
            // Left out, it would be on, and every optional argument would become required.
            tool["strict"] = (tool["strict"] == true).into();
            tools.push(tool);
        }
        body["tools"] = tools.into();
        body["tool_choice"] = match outgoing.request.tool_choice() {
            ToolChoice::Auto => "auto".into(),
            ToolChoice::None => "none".into(),
            ToolChoice::Required => "required".into(),
            ToolChoice::Tool(name) => json!({ "type": "function", "name": wire_name(name) }),
        };
    }
}

fn input(outgoing: &Outgoing<'_>) -> Vec<Value> {
    outgoing.warn_of_names();
    let mut items = Vec::new();
    for message in outgoing.transcript() {
        match message.role() {
            Role::System | Role::User => {
                let content = content(&message, outgoing);
                items
                    .push(json!({ "type": "message", "role": message.role(), "content": content }));
            }
            Role::Assistant => items.extend(assistant(&message, outgoing)),
            Role::Tool => items.push(result(&message, &items, outgoing)),
        }
    }
    let ends_with_assistant = items.last().is_some_and(|last| last["role"] == "assistant");
    // OpenAI's own models answer a reply, where others would only go on with it.
    let would_continue = !family::is(outgoing.model, "gpt") && outgoing.ends_with_finished_reply();
    if items.is_empty()
        || (ends_with_assistant && (would_continue || family::refuses_prefill(outgoing.model)))
    {
        items.push(json!({ "type": "message", "role": "user", "content": YOUR_TURN }));
    }
    items
}

/// The items of a reply, in their order.
fn assistant(message: &Message, outgoing: &Outgoing<'_>) -> Vec<Value> {
    if message.is_cache_breakpoint() {
        outgoing
            .warn("a cache breakpoint on a reply is left out; put it on the message after that");
    }
    let mut phases = message.texts_with_phases().map(|(_, phase)| phase);
    let mut items = Vec::new();
    for block in message.blocks() {
        match block {
            Block::Text(text) => {
                let mut item = json!({ "type": "message", "role": "assistant", "content": text });
                if let Some(phase) = phases.next().flatten() {
                    item["phase"] = phase.into();
                }
                if !text.is_empty() {
                    items.push(item);
                }
            }
            Block::ToolCall(call) => items.push(function_call(call, outgoing)),
            // The calls of hosted tools are refused without the reasoning that led to them.
            Block::Reasoning(_) | Block::Vendor(_) if !outgoing.replays_reasoning => {}
            Block::Reasoning(reasoning) => {
                let item = reasoning.vendor().get(outgoing.vendor);
                let is_readable = |item: &&Value| non_empty(&item["encrypted_content"]).is_some();
                items.extend(item.filter(is_readable).cloned());
            }
            _ => match outgoing.own_block(block, API) {
                Some(item) => items.push(item.clone()),
                None => outgoing.skip_in_reply(block),
            },
        }
    }
    // Reasoning that led to nothing, as at the token limit, is refused.
    while items.last().is_some_and(|last| last["type"] == "reasoning") {
        items.pop();
    }
    items
}

fn function_call(call: &ToolCall, outgoing: &Outgoing<'_>) -> Value {
    let kept = call
        .vendor()
        .get(outgoing.vendor)
        .and_then(Value::as_object);
    let mut item = Value::from(kept.cloned().unwrap_or_default());
    item["type"] = "function_call".into();
    item["call_id"] = wire_name(call.id()).into();
    item["name"] = wire_name(call.name()).into();
    item["arguments"] = call.arguments().into();
    item
}

/// The result of one of the calls among the `earlier` items.
fn result(message: &Message, earlier: &[Value], outgoing: &Outgoing<'_>) -> Value {
    let id = wire_name(message.tool_call_id().unwrap_or_default());
    let mark = wire::failure_mark(message);
    let output = match content(message, outgoing) {
        Value::String(text) => format!("{mark}{text}").into(),
        Value::Array(mut parts) if !mark.is_empty() => {
            parts.insert(0, text_part(mark));
            parts.into()
        }
        parts => parts,
    };
    let mut item = json!({ "type": "function_call_output", "call_id": id });
    item["output"] = output;
    let call = earlier.iter().rfind(|call| call["call_id"] == *id);
    if let Some(caller) = call.and_then(|call| call.get("caller")) {
        item["caller"] = caller.clone();
    }
    item
}

/// The content of a message that is not the assistant's: its text, or else a list of parts.
fn content(message: &Message, outgoing: &Outgoing<'_>) -> Value {
    let mut parts: Vec<_> = match message.role() {
        Role::System => vec![text_part(&outgoing.instructions_in(message))],
        role => {
            let blocks = message.blocks().iter();
            blocks
                .filter_map(|block| part(block, role, outgoing))
                .collect()
        }
    };
    if message.is_cache_breakpoint() {
        if wire::gpt_version(outgoing.model) >= Some((5, 6))
            && let Some(Value::Object(last)) = parts.last_mut()
        {
            last.insert(
                "prompt_cache_breakpoint".into(),
                json!({ "mode": "explicit" }),
            );
            return parts.into();
        }
        outgoing.warn("cache breakpoints are left out, because they need gpt-5.6 or later");
    }
    let texts = parts.iter().map(|part| part["text"].as_str());
    match texts.collect::<Option<String>>() {
        Some(text) => text.into(),
        None => parts.into(),
    }
}

fn part(block: &Block, role: Role, outgoing: &Outgoing<'_>) -> Option<Value> {
    let part = match block {
        Block::Text(text) if text.is_empty() => return None,
        // This was a reply before it got another role.
        Block::Reasoning(_) => return None,
        Block::Text(text) => Some(text_part(text)),
        Block::Image(image) => {
            let url = data_url::of_image(image);
            Some(json!({ "type": "input_image", "image_url": url, "detail": "auto" }))
        }
        Block::File(file) => Some(file_part(file)),
        Block::ToolCall(_) | Block::Vendor(_) => outgoing.own_block(block, API).cloned(),
    };
    Some(part.unwrap_or_else(|| text_part(&outgoing.leave_out(block, role))))
}

fn text_part(text: &str) -> Value {
    json!({ "type": "input_text", "text": text })
}

fn file_part(file: &File) -> Value {
    if let Some(text) = text_of(file) {
        return text_part(&wire::quoted_file(file, &text));
    }
    match file.source() {
        FileSource::Url(url) => json!({ "type": "input_file", "file_url": url }),
        FileSource::Uploaded(id) => json!({ "type": "input_file", "file_id": id }),
        FileSource::Base64 { media_type, data } => json!({
            "type": "input_file",
            "filename": file.name().unwrap_or(wire::DEFAULT_FILE_NAME),
            "file_data": data_url::join(media_type, data),
        }),
    }
}
