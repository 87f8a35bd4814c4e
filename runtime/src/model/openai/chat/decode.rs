//! Reads a Chat Completions reply. Only the fields in use are looked at, and any of them may be
//! missing.

use serde_json::{Map, Value};

use super::calls::Calls;
use crate::model::{
    FinishReason, ModelError, ModelErrorKind,
    client::{
        draft::{Draft, DraftPartKind},
        elements,
        exchange::{Decoder, ReplyProgress},
        failure::{self, invalid},
        non_empty,
    },
    openai::wire,
};

/// The fields in which Gemini and OpenRouter want their signatures back.
pub(super) const SIGNATURE_FIELDS: [&str; 2] = ["extra_content", "reasoning_details"];

/// Reads the chunks of the Chat Completions API.
#[derive(Default)]
pub(super) struct CompletionsDecoder {
    calls: Calls,
    has_reasoning_field: bool,
    refused: bool,
    saw_choice: bool,
    done: bool,
}

impl Decoder for CompletionsDecoder {
    fn event(&mut self, event: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        let choice = first_choice(event);
        self.saw_choice |= choice.is_object();
        self.read_content(&choice["delta"], draft)?;
        for fragment in call_entries(&choice["delta"]) {
            self.calls.read_fragment(fragment, draft)?;
        }
        self.read_ending(event, draft)
    }

    fn whole(&mut self, reply: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        let choice = first_choice(reply);
        let message = &choice["message"];
        // Gemini leaves the message out if it has only a reason to give.
        if !message.is_object() && !choice["finish_reason"].is_string() {
            return Err(invalid(format!("the reply holds no message: {reply}")));
        }
        self.read_content(message, draft)?;
        for call in call_entries(message) {
            self.calls.read_whole(call, draft)?;
        }
        self.read_ending(reply, draft)
    }

    fn progress(&self, draft: &Draft<'_>) -> ReplyProgress {
        if self.done && self.saw_choice {
            return ReplyProgress::Ended;
        }
        // Only the usage follows the finish reason. But some servers send that reason too early, so
        // the arguments of every call must be whole too.
        match draft.finish_reason {
            Some(FinishReason::Length) => ReplyProgress::Usable,
            Some(_) if self.calls.are_whole() => ReplyProgress::Usable,
            _ => ReplyProgress::Unfinished,
        }
    }

    fn done(&mut self) {
        self.done = true;
    }

    fn finish(self, draft: &mut Draft<'_>) {
        self.calls.finish(draft);
        // DeepSeek wants the field back even if it was empty.
        let has_reasoning = draft
            .parts()
            .iter()
            .any(|part| part.kind == DraftPartKind::Reasoning);
        if self.has_reasoning_field && !has_reasoning {
            draft.opaque.insert("reasoning_content".into(), "".into());
        }
    }
}

impl CompletionsDecoder {
    /// Takes in all of a delta or a whole message, except its calls.
    fn read_content(&mut self, delta: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        self.has_reasoning_field |= delta["reasoning_content"].is_string();
        // A server that sends both fields puts the same text in them.
        for field in ["reasoning_content", "reasoning"] {
            if let Some(piece) = non_empty(&delta[field]) {
                let part = append_to_kind(draft, DraftPartKind::Reasoning, piece)?;
                let opaque = draft.opaque_of(part);
                opaque.entry("field").or_insert_with(|| field.into());
                break;
            }
        }
        // The content is either text or a list of parts, in which Mistral also puts its reasoning.
        let thoughts = elements(&delta["content"]).flat_map(|part| elements(&part["thinking"]));
        for piece in thoughts.filter_map(|thought| non_empty(&thought["text"])) {
            append_to_kind(draft, DraftPartKind::Reasoning, piece)?;
        }
        let plain = [&delta["content"], &delta["refusal"]];
        let listed = elements(&delta["content"]).map(|part| &part["text"]);
        for piece in plain.into_iter().chain(listed).filter_map(non_empty) {
            append_to_kind(draft, DraftPartKind::Text, piece)?;
        }
        self.refused |= non_empty(&delta["refusal"]).is_some();
        for image in elements(&delta["images"]) {
            if let Some(url) = non_empty(&image["image_url"]["url"]) {
                let part = draft.open(DraftPartKind::Image)?;
                draft.append(part, url);
            }
        }
        for citation in elements(&delta["annotations"]) {
            draft.add_citation(citation);
        }
        for field in SIGNATURE_FIELDS {
            keep_signature(&mut draft.opaque, field, &delta[field]);
        }
        Ok(())
    }

    /// Takes in the id, the model, the usage and the finish reason, where `reply` has them.
    fn read_ending(&self, reply: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        draft.identify(reply);
        let usage = wire::usage(&reply["usage"], "prompt_tokens", "completion_tokens");
        draft.usage = usage.or(draft.usage);
        let choice = first_choice(reply);
        let Some(reason) = non_empty(&choice["finish_reason"]) else {
            return Ok(());
        };
        // OpenRouter passes on the reason of the provider behind it.
        let native = non_empty(&choice["native_finish_reason"]).map(FinishReason::named);
        let reason = match (native, reason) {
            (Some(native), _) if native.is_failure() => native,
            _ if self.refused => FinishReason::Refusal,
            (_, "error") if choice["error"].is_object() => {
                return Err(failure::of_body(None, choice));
            }
            (_, "error") => {
                let problem = format!("the model failed: {reply}");
                return Err(ModelError::new(ModelErrorKind::Server, problem));
            }
            // Gemini adds the filter's name, as in `content_filter: SAFETY`.
            _ if reason.starts_with("content_filter") => FinishReason::Refusal,
            _ => FinishReason::named(reason),
        };
        // A later chunk must not make a reply that went wrong look finished.
        if matches!(
            draft.finish_reason,
            None | Some(FinishReason::Stop | FinishReason::ToolCalls)
        ) {
            draft.finish_reason = Some(reason);
        }
        Ok(())
    }
}

fn first_choice(reply: &Value) -> &Value {
    elements(&reply["choices"])
        .find(|choice| choice["index"].as_u64().unwrap_or(0) == 0)
        .unwrap_or(&Value::Null)
}

/// The entries of `tool_calls`, or else the older `function_call`, which some gateways fill too.
fn call_entries(message: &Value) -> impl Iterator<Item = &Value> {
    let older = message["tool_calls"][0]
        .is_null()
        .then(|| &message["function_call"]);
    elements(&message["tool_calls"])
        .chain(older)
        .filter(|entry| {
            let fields = entry.as_object();
            fields.is_some_and(|fields| !fields.values().all(Value::is_null))
        })
}

/// Adds `piece` to the message's one part of this kind, and returns that part's place.
fn append_to_kind(
    draft: &mut Draft<'_>,
    kind: DraftPartKind,
    piece: &str,
) -> Result<usize, ModelError> {
    let part = match draft.parts().iter().position(|part| part.kind == kind) {
        Some(part) => part,
        None => draft.open(kind)?,
    };
    draft.append(part, piece);
    Ok(part)
}

/// Keeps a field that the server wants back. A list arrives in pieces, and any other value whole.
fn keep_signature(opaque: &mut Map<String, Value>, field: &str, value: &Value) {
    let Value::Array(pieces) = value else {
        if !value.is_null() {
            opaque.insert(field.to_owned(), value.clone());
        }
        return;
    };
    for piece in pieces {
        if let Value::Array(details) = opaque
            .entry(field)
            .or_insert_with(|| Value::Array(Vec::new()))
        {
            add_detail(details, piece);
        }
    }
}

/// Adds a piece of OpenRouter's `reasoning_details`. A text or a summary comes in many pieces under
/// one index, and its signature holds only for all of them together.
fn add_detail(details: &mut Vec<Value>, piece: &Value) {
    let is_continued = |last: &&mut Value| {
        let is_signed = non_empty(&last["signature"]).is_some();
        let has_words = non_empty(&piece["text"]).is_some();
        (piece["type"] == "reasoning.text" || piece["type"] == "reasoning.summary")
            && last["type"] == piece["type"]
            && last["index"] == piece["index"]
            && !(is_signed && has_words)
    };
    let Some(last) = details.last_mut().filter(is_continued) else {
        details.push(piece.clone());
        return;
    };
    for (field, value) in piece.as_object().into_iter().flatten() {
        match (field.as_str(), &mut last[field], value) {
            ("text" | "summary", Value::String(words), Value::String(more)) => words.push_str(more),
            (_, kept, _) if kept.is_null() || *kept == "" => *kept = value.clone(),
            _ => {}
        }
    }
}
