//! Writes a Chat Completions request.

use serde_json::{Value, json};

use super::decode::{CompletionsDecoder, SIGNATURE_FIELDS};
use crate::{
    message::{Block, File, FileSource, Message, Role, ToolCall, VendorData, data_url},
    model::{
        ToolChoice,
        client::{
            exchange::Protocol,
            family,
            names::wire_name,
            outgoing::{Outgoing, YOUR_TURN, text_of},
        },
        openai::wire,
    },
};

/// The vendor's name under which a user can give a part in this API's own form.
const API: &str = "openai";
/// What Google takes in place of the signature of a call that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

/// The field that carries the limit on a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MaxTokensField {
    /// `max_tokens`, which compatible servers know. The default for them.
    MaxTokens,
    /// `max_completion_tokens`, which OpenAI's reasoning models need. The default for OpenAI's and
    /// Azure's hosts.
    MaxCompletionTokens,
}

/// The Chat Completions API, with the settings that only it has.
#[derive(Clone, Debug)]
pub(super) struct Completions {
    pub max_tokens_field: MaxTokensField,
    pub strict_tools: bool,
    /// Whether the host is OpenAI's or Azure's.
    pub is_openai: bool,
}

impl Protocol for Completions {
    const PROVIDER: &str = "openai";

    type Decoder = CompletionsDecoder;

    fn body(&self, outgoing: &Outgoing<'_>) -> Value {
        let request = outgoing.request;
        let mut body = json!({ "model": outgoing.model });
        body["messages"] = self.messages(outgoing).into();
        if !outgoing.settings.unstreamed {
            body["stream"] = true.into();
            body["stream_options"] = json!({ "include_usage": true });
        }
        if let Some(tokens) = request.max_tokens() {
            let field = match self.max_tokens_field {
                MaxTokensField::MaxTokens => "max_tokens",
                MaxTokensField::MaxCompletionTokens => "max_completion_tokens",
            };
            body[field] = tokens.into();
        }
        // Extra fields may have turned reasoning off, so only our own setting counts here.
        if let Some(temperature) = wire::temperature(outgoing, false) {
            body["temperature"] = temperature.into();
        }
        if let Some(effort) = outgoing.settings.effort {
            body["reasoning_effort"] = effort.name().into();
        }
        if let Some(output) = request.response_schema() {
            let format = wire::json_schema(output);
            body["response_format"] = json!({ "type": "json_schema", "json_schema": format });
        }
        if outgoing.has_tool_choice() {
            self.add_tools(&mut body, outgoing);
        }
        body
    }
}

impl Completions {
    fn add_tools(&self, body: &mut Value, outgoing: &Outgoing<'_>) {
        let choice = outgoing.request.tool_choice();
        let mut tools = Vec::new();
        for spec in outgoing.request.tools() {
            if !matches!(choice, ToolChoice::Tool(chosen) if chosen != spec.name()) {
                let function = wire::function(spec, self.strict_tools);
                tools.push(json!({ "type": "function", "function": function }));
            }
        }
        body["tools"] = tools.into();
        match choice {
            ToolChoice::Auto => {}
            ToolChoice::None => body["tool_choice"] = "none".into(),
            _ if family::refuses_forced_tool(outgoing.model) => outgoing.warn(
                "the tool choice is left out, because this model refuses to be forced to a tool",
            ),
            // A named tool is required as the only one, because llama.cpp ignores a choice by name.
            ToolChoice::Required | ToolChoice::Tool(_) => body["tool_choice"] = "required".into(),
        }
    }

    fn messages(&self, outgoing: &Outgoing<'_>) -> Vec<Value> {
        let mut wire = Vec::new();
        if let Some(prompt) = outgoing.request.system_prompt()
            && !prompt.is_empty()
        {
            wire.push(json!({ "role": "system", "content": prompt }));
        }
        let transcript = outgoing.transcript();
        if transcript
            .iter()
            .any(|message| message.is_cache_breakpoint())
        {
            outgoing.warn("cache breakpoints are left out, because this client has none");
        }
        // Each group is a message and the results that follow it.
        for group in transcript.chunk_by(|_, next| next.role() == Role::Tool) {
            wire.extend(group.iter().filter_map(|each| message(each, outgoing)));
            // A tool message is text only, so all else follows the last result.
            let mut attachments = Vec::new();
            for result in &group[1..] {
                add_attachments(&mut attachments, result, outgoing);
            }
            if !attachments.is_empty() {
                wire.push(json!({ "role": "user", "content": attachments }));
            }
        }
        let mut wire = with_one_opening(wire, family::is(outgoing.model, "qwen"));
        // Other servers take a last message of the assistant's as the start of their own reply.
        let needs_user_turn = family::refuses_prefill(outgoing.model)
            || (!self.is_openai && outgoing.ends_with_finished_reply());
        let last_turn = wire.iter().rfind(|message| message["role"] != "system");
        if needs_user_turn && last_turn.is_some_and(|last| last["role"] == "assistant") {
            wire.push(json!({ "role": "user", "content": YOUR_TURN }));
        }
        wire
    }
}

/// Joins the system messages at the start, since many chat templates take only one. If the template
/// `takes_no_later` one either, all are joined.
fn with_one_opening(messages: Vec<Value>, takes_no_later: bool) -> Vec<Value> {
    let mut opening: Option<Value> = None;
    let mut rest = Vec::new();
    for message in messages {
        if message["role"] != "system" || !(rest.is_empty() || takes_no_later) {
            rest.push(message);
        } else if let Some(opening) = &mut opening {
            let text = |message: &Value| message["content"].as_str().unwrap_or_default().to_owned();
            opening["content"] = format!("{}\n\n{}", text(opening), text(&message)).into();
        } else {
            opening = Some(message);
        }
    }
    opening.into_iter().chain(rest).collect()
}

fn message(message: &Message, outgoing: &Outgoing<'_>) -> Option<Value> {
    let mut wire = match message.role() {
        Role::System => json!({ "role": "system", "content": outgoing.instructions_in(message) }),
        Role::User => json!({ "role": "user", "content": user_content(message, outgoing) }),
        Role::Assistant => assistant(message, outgoing)?,
        Role::Tool => {
            let text = format!("{}{}", wire::failure_mark(message), result_text(message));
            let id = message.tool_call_id();
            return Some(json!({ "role": "tool", "tool_call_id": id, "content": text }));
        }
    };
    if let Some(name) = message.name() {
        wire["name"] = wire_name(name).into();
    }
    Some(wire)
}

/// The text of a result, with a line break wherever an attachment stood between its words.
fn result_text(result: &Message) -> String {
    let mut runs: Vec<String> = Vec::new();
    let mut follows_text = false;
    for block in result.blocks() {
        match (block, runs.last_mut()) {
            (Block::Text(text), Some(run)) if follows_text => run.push_str(text),
            (Block::Text(text), _) => runs.push(text.to_string()),
            _ => {}
        }
        follows_text = matches!(block, Block::Text(_));
    }
    runs.join("\n")
}

/// Plain text where that will do, since some servers take no list of parts.
fn user_content(message: &Message, outgoing: &Outgoing<'_>) -> Value {
    let blocks = message.blocks().iter();
    let parts: Vec<_> = blocks
        .filter_map(|block| part(block, Role::User, outgoing))
        .collect();
    let texts = parts
        .iter()
        .map(|part| part["text"].as_str().filter(|_| part["type"] == "text"));
    match texts.collect::<Option<String>>() {
        Some(text) => text.into(),
        None => parts.into(),
    }
}

/// `None` for a message with neither text nor calls, which servers refuse.
fn assistant(message: &Message, outgoing: &Outgoing<'_>) -> Option<Value> {
    let mut wire = opaque(message.vendor(), outgoing);
    let mut calls = Vec::new();
    for block in message.blocks() {
        match block {
            Block::ToolCall(each) => calls.push(call(each, outgoing)),
            // Reasoning goes back in the field that it came in, and only to the vendor that sent it.
            Block::Reasoning(reasoning) => {
                let data = reasoning.vendor().get(outgoing.vendor);
                if let Some(field) = data.and_then(|data| data["field"].as_str()) {
                    let earlier = wire[field].as_str().unwrap_or_default();
                    wire[field] = format!("{earlier}{}", reasoning.text()).into();
                }
            }
            _ => outgoing.skip_in_reply(block),
        }
    }
    let text = message.text();
    if text.is_empty() && calls.is_empty() {
        return None;
    }
    wire["role"] = "assistant".into();
    wire["content"] = if text.is_empty() {
        Value::Null
    } else {
        text.into()
    };
    if !calls.is_empty() {
        wire["tool_calls"] = calls.into();
        stand_in_for_reasoning(&mut wire, outgoing.model);
    }
    Some(wire)
}

/// Some models refuse calls that come without the reasoning behind them, as another model's do.
fn stand_in_for_reasoning(message: &mut Value, model: &str) {
    let is_signed = |part: &Value| {
        SIGNATURE_FIELDS
            .iter()
            .any(|field| part.get(field).is_some())
    };
    if family::is(model, "gemini") && !is_signed(message) && !is_signed(&message["tool_calls"][0]) {
        let signature = json!({ "google": { "thought_signature": NO_SIGNATURE } });
        message["tool_calls"][0]["extra_content"] = signature;
    }
    let has_reasoning = ["reasoning", "reasoning_content"]
        .iter()
        .any(|field| message.get(field).is_some());
    // Other hosts put a vendor's name before DeepSeek's models, and may refuse the field.
    if model.starts_with("deepseek-") && !has_reasoning {
        message["reasoning_content"] = "".into();
    }
}

fn call(call: &ToolCall, outgoing: &Outgoing<'_>) -> Value {
    let mut wire = opaque(call.vendor(), outgoing);
    wire["id"] = call.id().into();
    wire["type"] = "function".into();
    wire["function"] = json!({ "name": wire_name(call.name()), "arguments": call.arguments() });
    wire
}

/// The fields that this vendor wants back, as an object to add ours to.
fn opaque(data: &VendorData, outgoing: &Outgoing<'_>) -> Value {
    let fields = data.get(outgoing.vendor).and_then(Value::as_object);
    let mut fields = fields.cloned().unwrap_or_default();
    if !outgoing.replays_reasoning {
        fields.retain(|field, _| !SIGNATURE_FIELDS.contains(&field.as_str()));
    }
    fields.into()
}

/// Adds all of `result` but its text to `parts`, each behind a caption that names the call.
fn add_attachments(parts: &mut Vec<Value>, result: &Message, outgoing: &Outgoing<'_>) {
    let id = result.tool_call_id().unwrap_or_default();
    for block in result.blocks() {
        if !matches!(block, Block::Text(_))
            && let Some(part) = part(block, Role::Tool, outgoing)
        {
            parts.push(text_part(&format!("From the result of the call {id}:")));
            parts.push(part);
        }
    }
}

fn part(block: &Block, role: Role, outgoing: &Outgoing<'_>) -> Option<Value> {
    let part = match block {
        Block::Text(text) if text.is_empty() => return None,
        // This was a reply before it got another role.
        Block::Reasoning(_) => return None,
        Block::Text(text) => Some(text_part(text)),
        Block::Image(image) => {
            Some(json!({ "type": "image_url", "image_url": { "url": data_url::of_image(image) } }))
        }
        Block::File(file) => file_part(file),
        Block::ToolCall(_) | Block::Vendor(_) => outgoing.own_block(block, API).cloned(),
    };
    Some(part.unwrap_or_else(|| text_part(&outgoing.leave_out(block, role))))
}

fn text_part(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

/// `None` for a file at an address, which this API does not fetch.
fn file_part(file: &File) -> Option<Value> {
    if let Some(text) = text_of(file) {
        return Some(text_part(&wire::quoted_file(file, &text)));
    }
    let file = match file.source() {
        FileSource::Url(_) => return None,
        FileSource::Uploaded(id) => json!({ "file_id": id }),
        FileSource::Base64 { media_type, data } => json!({
            "filename": file.name().unwrap_or(wire::DEFAULT_FILE_NAME),
            "file_data": data_url::join(media_type, data),
        }),
    };
    Some(json!({ "type": "file", "file": file }))
}
