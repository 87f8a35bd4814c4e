//! Sorts a failure into a kind of error. The body counts for more than the status, because
//! providers use one status for several failures.

use serde_json::Value;

use super::non_empty;
use crate::{
    model::{ModelError, ModelErrorKind as Kind},
    util::remote::with_causes,
};

/// Text in an error's body that says that the account is out of credit.
const QUOTA_SIGNS: &[&str] = &[
    "insufficient_quota",
    "billing_error",
    "billing_hard_limit",
    "credit balance is too low",
];
/// Text in an error's body that says that the input is too long.
const OVERFLOW_SIGNS: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size_error",
    "request_too_large",
    "prompt is too long",
    "maximum context length",
    "exceed context limit",
    "exceeds the context window",
    "exceeds the maximum number of tokens",
    "input is too long",
    "maximum prompt length",
    "maximum model length",
    "reduce the length of the messages",
    "exceeds the available context size",
    "greater than the context length",
    "longer than the model's context length",
    "context window exceeds limit",
    "context length exceeded",
    "exceeded model token limit",
    "prompt token count of",
    "prompt too long",
    "range of input length should be",
    "input tokens exceed the configured limit",
    "`inputs` tokens + `max_new_tokens`",
    "contextwindowexceedederror",
];
/// Text in a refusal that blames the reasoning that was sent back, or the fields that go with it.
const REASONING_SIGNS: &[&str] = &[
    "`signature`",
    "invalid signature",
    "thought signature",
    "thinking` block",
    "thinking block",
    "block_binding",
    "thinking-binding",
    "invalid beta flag",
    "encrypted content",
    "encrypted_content",
    "of type 'reasoning'",
    "'reasoning' item",
    "item with id 'rs_",
];
/// Text in an error's type or code that gives its kind. An error inside a stream has no status to
/// go by.
const KIND_SIGNS: &[(&str, Kind)] = &[
    ("rate_limit", Kind::RateLimit),
    ("overloaded", Kind::Server),
    ("server_error", Kind::Server),
    ("api_error", Kind::Server),
    ("timeout", Kind::Timeout),
    ("authentication", Kind::Auth),
    ("invalid_api_key", Kind::Auth),
    ("permission", Kind::Auth),
    ("invalid_", Kind::InvalidRequest),
    ("not_found", Kind::InvalidRequest),
];

pub(crate) fn invalid(problem: impl Into<String>) -> ModelError {
    ModelError::new(Kind::InvalidReply, problem)
}

/// Whether the request may be accepted without the model's earlier reasoning.
pub(super) fn refuses_reasoning(error: &ModelError) -> bool {
    let message = error.to_string().to_lowercase();
    // With a status, the refusal came before any piece of a reply.
    error.kind() == Kind::InvalidRequest
        && error.status().is_some()
        && REASONING_SIGNS.iter().any(|sign| message.contains(sign))
}

pub(super) fn of_transport(error: reqwest::Error) -> ModelError {
    let (kind, what) = if error.is_connect() {
        (Kind::Connection, "cannot reach the model's server")
    } else if error.is_timeout() {
        (
            Kind::Timeout,
            "the model's server was silent for longer than `idle_timeout`",
        )
    } else {
        (
            Kind::Connection,
            "the connection to the model's server broke",
        )
    };
    let causes = with_causes(&error.without_url());
    ModelError::new(kind, format!("{what}: {causes}"))
}

pub(super) fn of_status(status: u16, body: &[u8]) -> ModelError {
    if (300..400).contains(&status) {
        let advice = "redirects are not followed; set the base URL to the final address";
        return ModelError::new(Kind::Config, advice).with_status(status);
    }
    let body = serde_json::from_slice(body)
        .unwrap_or_else(|_| String::from_utf8_lossy(body).trim().into());
    of_body(Some(status), &body).with_status(status)
}

/// Parses a body or an event that came under a status of success, and may still be an error.
pub(super) fn parse_reply(text: &[u8]) -> Result<Value, ModelError> {
    let reply: Value = serde_json::from_slice(text).map_err(|error| {
        let text = String::from_utf8_lossy(text);
        invalid(format!("the reply is not JSON ({error}): {text}"))
    })?;
    let failed = reply["error"].is_object()
        || non_empty(&reply["error"]).is_some()
        || reply["object"] == "error"
        || reply["type"] == "error";
    if failed {
        return Err(of_body(None, &reply));
    }
    Ok(reply)
}

/// The error that `body` describes, in any of the shapes that providers use.
pub(crate) fn of_body(status: Option<u16>, body: &Value) -> ModelError {
    let error = error_in(body);
    let mut message = message_of(error);
    // OpenRouter passes on the reason of the provider behind it as text, which is often JSON.
    let raw = &error["metadata"]["raw"];
    if !raw.is_null() {
        let parsed = raw
            .as_str()
            .and_then(|text| serde_json::from_str(text).ok());
        let cause = error_in(parsed.as_ref().unwrap_or(raw));
        message = format!(
            "{message}: {}",
            labelled(&message_of(cause), &labels_of(cause))
        );
    }
    let labels = labels_of(error);
    let status = status.or_else(|| error["code"].as_u64()?.try_into().ok());
    let message = labelled(&message, &labels);
    // Groq reports a call that the model garbled as a fault of the request.
    if labels.contains("tool_use_failed") {
        return invalid(message).with_retryable(true);
    }
    ModelError::new(kind(status, &labels, &message), message)
}

fn error_in(body: &Value) -> &Value {
    // Gemini wraps its error in a list.
    let body = body.get(0).unwrap_or(body);
    match &body["error"] {
        Value::Null => body,
        // Beside a message, this is only the name of the status.
        Value::String(_) if body["message"].is_string() => body,
        error => error,
    }
}

fn message_of(error: &Value) -> String {
    let message = non_empty(&error["message"]).or(error.as_str());
    message.map_or_else(|| error.to_string(), str::to_owned)
}

fn labels_of(error: &Value) -> String {
    let labels = [&error["type"], &error["code"]].into_iter();
    labels.filter_map(non_empty).collect::<Vec<_>>().join(", ")
}

fn labelled(message: &str, labels: &str) -> String {
    let message = if message.is_empty() {
        "no reason was given"
    } else {
        message
    };
    if labels.is_empty() {
        return message.to_owned();
    }
    format!("{message} [{labels}]")
}

/// The arms are in order of precedence. For example, a lack of credit also has the status 429.
fn kind(status: Option<u16>, labels: &str, message: &str) -> Kind {
    let all = message.to_lowercase();
    let shows = |signs: &[&str]| signs.iter().any(|sign| all.contains(sign));
    match status {
        _ if shows(QUOTA_SIGNS) => Kind::Quota,
        Some(429) => Kind::RateLimit,
        _ if shows(OVERFLOW_SIGNS) => Kind::ContextOverflow,
        Some(401 | 403) => Kind::Auth,
        Some(402) => Kind::Quota,
        Some(408) => Kind::Timeout,
        Some(413) => Kind::ContextOverflow,
        Some(409 | 500..600) => Kind::Server,
        Some(400..500) => Kind::InvalidRequest,
        _ => KIND_SIGNS
            .iter()
            .find(|(sign, _)| labels.contains(sign))
            .map_or(Kind::Other, |&(_, kind)| kind),
    }
}
