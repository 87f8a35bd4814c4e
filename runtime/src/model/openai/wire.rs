//! What Chat Completions and Responses have in common.

use serde_json::{Value, json};

use crate::{
    message::{File, Message, Usage},
    model::{
        ResponseSchema, ToolSpec,
        client::{
            family,
            names::wire_name,
            outgoing::Outgoing,
            schema,
            settings::{Effort, Provider},
        },
    },
};

pub(super) const PROVIDER: Provider = Provider {
    base_url: "https://api.openai.com/v1",
    base_url_variable: "OPENAI_BASE_URL",
    key_variable: "OPENAI_API_KEY",
    key_header: "authorization",
    key_prefix: "Bearer ",
    fixed_headers: &[],
};
pub(super) const MODEL_VARIABLE: &str = "OPENAI_MODEL";
/// The name of a file that has none, since the API wants one.
pub(super) const DEFAULT_FILE_NAME: &str = "document.pdf";

/// The version of a GPT that OpenAI hosts.
pub(super) fn gpt_version(model: &str) -> Option<family::Version> {
    // These have other rules, and no version that reads as one.
    if ["gpt-oss", "gpt-4o", "gpt-35"]
        .iter()
        .any(|name| family::is(model, name))
    {
        return None;
    }
    family::version(model, "gpt-")
}

/// The request's temperature, unless the model is known to refuse one.
pub(super) fn temperature(outgoing: &Outgoing<'_>, reasons_by_default: bool) -> Option<f64> {
    let temperature = outgoing.request.temperature()?;
    let name = outgoing.model.rsplit('/').next().unwrap_or_default();
    let is_o_series = ["o1", "o3", "o4"]
        .iter()
        .any(|series| name.starts_with(series));
    let can_reason = is_o_series || gpt_version(outgoing.model) >= Some((5, 0));
    let reasons = match outgoing.settings.effort {
        Some(effort) => effort != Effort::None,
        None => reasons_by_default,
    };
    if (can_reason && reasons) || family::refuses_sampling(outgoing.model) {
        outgoing.warn("`temperature` is left out, because this model refuses it while it reasons");
        return None;
    }
    Some(temperature)
}

/// A tool's name, description and parameters. It has `strict` only if that is on.
pub(super) fn function(spec: &ToolSpec, strict: bool) -> Value {
    let mut function = json!({ "name": wire_name(spec.name()), "description": spec.description() });
    let mut parameters = schema::of_arguments(spec);
    if strict && let Some(enforced) = schema::strict(&parameters) {
        function["strict"] = true.into();
        parameters = enforced;
    }
    function["parameters"] = parameters;
    function
}

/// A response's name and schema, strict if strict mode can express it.
pub(super) fn json_schema(output: &ResponseSchema) -> Value {
    let given = output.ordered_schema();
    let enforced = schema::strict(&given).filter(|schema| schema["type"] == "object");
    let strict = enforced.is_some();
    json!({ "name": wire_name(output.name()), "schema": enforced.unwrap_or(given), "strict": strict })
}

/// What goes before the text of a result, since neither API has a flag for failure.
pub(super) fn failure_mark(result: &Message) -> &'static str {
    if result.is_error() && !result.text().starts_with("Error") {
        return "Error: ";
    }
    ""
}

/// The `text` of a file under its name. As a file, many servers would take only a PDF.
pub(super) fn quoted_file(file: &File, text: &str) -> String {
    format!("\n{}:\n{text}\n", file.name().unwrap_or("A file"))
}

/// Reads a `usage` object. The two APIs have other names for its `input` and its `output`.
pub(super) fn usage(usage: &Value, input: &str, output: &str) -> Option<Usage> {
    let input_tokens = usage[input].as_u64()?;
    let count = |field: &Value| field.as_u64().unwrap_or(0);
    let input_details = &usage[format!("{input}_details")];
    let output_details = &usage[format!("{output}_details")];
    // Gemini and xAI leave thinking out of the output, and count it only in the total.
    let beyond_input = count(&usage["total_tokens"]).saturating_sub(input_tokens);
    let unlisted = beyond_input.saturating_sub(count(&usage[output]));
    Some(Usage {
        input_tokens,
        output_tokens: count(&usage[output]).max(beyond_input),
        // DeepSeek and LiteLLM have names of their own.
        cache_read_tokens: count(&input_details["cached_tokens"])
            .max(count(&usage["prompt_cache_hit_tokens"])),
        cache_write_tokens: count(&input_details["cache_write_tokens"])
            .max(count(&usage["cache_creation_input_tokens"])),
        reasoning_tokens: count(&output_details["reasoning_tokens"]).max(unlisted),
    })
}
