//! The span of a call to a model, after OpenTelemetry's conventions for generative AI.

use serde_json::{Value, json};
use tracing::{
    Instrument, Span,
    field::{Empty, display},
};

use super::{FinishReason, ModelError, ModelReply, ModelRequest, ToolSpec, counted::counted};
use crate::{
    message::{Block, Message, Role},
    util::spans::{record_failure, record_outcome, signed, span, wants_content},
};

/// Runs `call` in a `chat` span that records the request, and the reply's usage or the error, and
/// counts that usage towards the run. Our models do this themselves; use it
/// in a [`ChatModel`](super::ChatModel) of your own.
///
/// ```
/// use stategraph::model::{ModelError, ModelReply, ModelRequest, trace_chat};
///
/// async fn chat(request: ModelRequest<'_>) -> Result<ModelReply, ModelError> {
///     trace_chat("acme", "parrot-1", &request, async { Ok("Hello".into()) }).await
/// }
/// ```
///
/// # Errors
/// That of `call`.
pub async fn trace_chat(
    provider: &str,
    model: &str,
    request: &ModelRequest<'_>,
    call: impl Future<Output = Result<ModelReply, ModelError>>,
) -> Result<ModelReply, ModelError> {
    within(open(provider, model, request), counted(model, call)).await
}

/// Makes the span, with the fields of the request. [`within`] fills in those of the reply.
pub(super) fn open(provider: &str, model: &str, request: &ModelRequest<'_>) -> Span {
    let span = span!(
        INFO,
        "chat",
        "otel.name" = format_args!("chat {model}"),
        "otel.kind" = "client",
        "gen_ai.operation.name" = "chat",
        "gen_ai.provider.name" = provider,
        "gen_ai.request.model" = model,
        "gen_ai.request.max_tokens" = request.max_tokens().map(signed),
        "gen_ai.request.temperature" = request.temperature(),
        "gen_ai.request.stream" = Empty,
        "gen_ai.output.type" = request.response_schema().map(|_| "json"),
        "server.address" = Empty,
        "server.port" = Empty,
        "http.response.status_code" = Empty,
        "gen_ai.response.id" = Empty,
        "gen_ai.response.model" = Empty,
        "gen_ai.response.finish_reasons" = Empty,
        "gen_ai.usage.input_tokens" = Empty,
        "gen_ai.usage.output_tokens" = Empty,
        "gen_ai.usage.cache_read.input_tokens" = Empty,
        "gen_ai.usage.cache_write.input_tokens" = Empty,
        "gen_ai.usage.cache_creation.input_tokens" = Empty,
        "gen_ai.usage.reasoning.output_tokens" = Empty,
        "gen_ai.system_instructions" = Empty,
        "gen_ai.tool.definitions" = Empty,
        "gen_ai.input.messages" = Empty,
        "gen_ai.output.messages" = Empty,
    );
    if wants_content(&span) {
        let system = request
            .system_prompt()
            .map(|text| display(json!([{ "type": "text", "content": text }])));
        let messages: Value = request.messages().iter().map(message_json).collect();
        span.record("gen_ai.system_instructions", system)
            .record("gen_ai.input.messages", display(messages));
        if !request.tools().is_empty() {
            let tools: Value = request.tools().iter().map(tool_json).collect();
            span.record("gen_ai.tool.definitions", display(tools));
        }
    }
    span
}

/// Runs `call` in `span`, and records how it ended.
pub(super) async fn within(
    span: Span,
    call: impl Future<Output = Result<ModelReply, ModelError>>,
) -> Result<ModelReply, ModelError> {
    let result = call.instrument(span.clone()).await;
    if span.is_disabled() {
        return result;
    }
    match &result {
        Ok(reply) => record_reply(&span, reply),
        Err(error) => {
            span.record("gen_ai.response.finish_reasons", display(json!(["error"])));
            record_error(&span, error);
        }
    }
    result
}

pub(super) fn record_error(span: &Span, error: &ModelError) {
    span.record("http.response.status_code", error.status().map(signed));
    record_failure(span, &format_args!("{:?}", error.kind()), error);
}

fn record_reply(span: &Span, reply: &ModelReply) {
    let reason = match reply.finish_reason() {
        FinishReason::Stop => "stop",
        FinishReason::ToolCalls => "tool_call",
        FinishReason::Length => "length",
        FinishReason::Refusal => "content_filter",
        FinishReason::Other(reason) => reason,
    };
    record_outcome(span, "done");
    span.record("gen_ai.response.id", reply.message().response_id())
        .record("gen_ai.response.model", reply.message().model());
    // The conventions ask for a list, which a `tracing` field can hold only as text.
    span.record("gen_ai.response.finish_reasons", display(json!([reason])));
    if let Some(usage) = reply.usage() {
        let record = |field, tokens| span.record(field, signed(tokens));
        record("gen_ai.usage.input_tokens", usage.input_tokens);
        record("gen_ai.usage.output_tokens", usage.output_tokens);
        record(
            "gen_ai.usage.cache_read.input_tokens",
            usage.cache_read_tokens,
        );
        record(
            "gen_ai.usage.cache_write.input_tokens",
            usage.cache_write_tokens,
        );
        // The conventions' earlier name for the same number, which users may rely on.
        record(
            "gen_ai.usage.cache_creation.input_tokens",
            usage.cache_write_tokens,
        );
        record(
            "gen_ai.usage.reasoning.output_tokens",
            usage.reasoning_tokens,
        );
    }
    if wants_content(span) {
        let mut message = message_json(reply.message());
        message["finish_reason"] = reason.into();
        span.record("gen_ai.output.messages", display(json!([message])));
    }
}

fn tool_json(tool: &ToolSpec) -> Value {
    json!({
        "type": "function",
        "name": tool.name(),
        "description": tool.description(),
        "parameters": tool.parameters(),
    })
}

fn message_json(message: &Message) -> Value {
    let parts: Value = match message.role() {
        Role::Tool => json!([{
            "type": "tool_call_response",
            "id": message.tool_call_id(),
            "response": message.text(),
        }]),
        _ => message.blocks().iter().filter_map(part_json).collect(),
    };
    json!({ "role": message.role(), "parts": parts })
}

fn part_json(block: &Block) -> Option<Value> {
    Some(match block {
        Block::Text(text) => json!({ "type": "text", "content": text.as_str() }),
        Block::Reasoning(reasoning) => json!({ "type": "reasoning", "content": reasoning.text() }),
        Block::ToolCall(call) => {
            let arguments: Value = call
                .parse_arguments()
                .unwrap_or_else(|_| call.arguments().into());
            json!({
                "type": "tool_call", "id": call.id(), "name": call.name(), "arguments": arguments
            })
        }
        // An image's bytes are large and its address may be signed, so both are left out.
        Block::Image(_) => json!({ "type": "image" }),
        Block::File(_) => json!({ "type": "file" }),
        Block::Vendor(_) => return None,
    })
}
