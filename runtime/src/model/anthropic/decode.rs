//! Reads a Messages reply. Unknown events and deltas are skipped, and unknown blocks kept for the
//! vendor.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::{
    message::Usage,
    model::{
        FinishReason, ModelError,
        client::{
            draft::{Draft, DraftPart, DraftPartKind},
            elements,
            exchange::{Decoder, ReplyProgress},
            failure::invalid,
            non_empty,
        },
    },
};

/// A stored key of a message's metadata.
const STOP_DETAILS: &str = "stategraph.stop_details";

/// Reads the events of Anthropic's Messages API, which sends a reply block by block.
#[derive(Default)]
pub(super) struct MessagesDecoder {
    /// The place in the draft of the block with each index.
    parts: HashMap<Option<u64>, usize>,
    /// The input with which a call began, by its place. It counts if no delta brings another.
    inputs: Vec<(usize, String)>,
    /// The places of the blocks that have begun and not stopped.
    open: Vec<usize>,
    counts: TokenCounts,
    stopped: bool,
}

/// The latest value of each count. An event may repeat a count or leave it out, and never adds to
/// it.
#[derive(Default)]
struct TokenCounts {
    input: u64,
    cache_read: u64,
    cache_creation: u64,
    output: u64,
    thinking: u64,
}

impl Decoder for MessagesDecoder {
    fn event(&mut self, event: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => {
                *self = Self::default();
                draft.restart();
                draft.identify(&event["message"]);
                self.update_usage(&event["message"]["usage"], draft);
            }
            "content_block_start" => {
                let part = self.open_block(&event["content_block"], draft)?;
                self.parts.insert(event["index"].as_u64(), part);
                self.open.push(part);
            }
            "content_block_stop" => {
                let stopped = self.parts.get(&event["index"].as_u64());
                self.open.retain(|part| Some(part) != stopped);
            }
            "content_block_delta" => {
                let Some(&part) = self.parts.get(&event["index"].as_u64()) else {
                    let problem = format!("a delta came for a block that never began: {event}");
                    return Err(invalid(problem));
                };
                let part = owner_of(&event["delta"], part, draft);
                extend_block(part, &event["delta"], draft);
            }
            "message_delta" => {
                read_stop_reason(&event["delta"], draft);
                self.update_usage(&event["usage"], draft);
            }
            "message_stop" => self.stopped = true,
            _ => {}
        }
        Ok(())
    }

    fn whole(&mut self, reply: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        let Some(blocks) = reply["content"].as_array() else {
            return Err(invalid(format!("the reply holds no message: {reply}")));
        };
        for block in blocks {
            self.open_block(block, draft)?;
        }
        draft.identify(reply);
        read_stop_reason(reply, draft);
        self.update_usage(&reply["usage"], draft);
        Ok(())
    }

    fn progress(&self, _: &Draft<'_>) -> ReplyProgress {
        if self.stopped {
            ReplyProgress::Ended
        } else {
            ReplyProgress::Unfinished
        }
    }

    fn finish(self, draft: &mut Draft<'_>) {
        for (part, input) in self.inputs {
            if draft.parts()[part].text.is_empty() {
                draft.append(part, &input);
            }
        }
        // Blocks come one after another, so a call that another block follows is finished, even
        // with no JSON.
        for place in 0..draft.parts().len().saturating_sub(1) {
            let part = &draft.parts()[place];
            let is_restated = draft.parts()[place + 1..]
                .iter()
                .any(|later| part.is_stated_by(later));
            if matches!(part.kind, DraftPartKind::Call { .. })
                && part.text.is_empty()
                && !is_restated
            {
                draft.append(place, "{}");
            }
        }
        for part in self.open {
            draft.doubt(part);
        }
    }
}

impl MessagesDecoder {
    fn update_usage(&mut self, usage: &Value, draft: &mut Draft<'_>) {
        if !usage.is_object() {
            return;
        }
        let update = |count: &mut u64, field| *count = usage[field].as_u64().unwrap_or(*count);
        let counts = &mut self.counts;
        update(&mut counts.input, "input_tokens");
        update(&mut counts.cache_read, "cache_read_input_tokens");
        update(&mut counts.cache_creation, "cache_creation_input_tokens");
        update(&mut counts.output, "output_tokens");
        let thinking = usage["output_tokens_details"]["thinking_tokens"].as_u64();
        counts.thinking = thinking.unwrap_or(counts.thinking);
        // Anthropic's `input_tokens` leaves out the cached tokens, and ours includes them.
        let cached = counts.cache_read.saturating_add(counts.cache_creation);
        draft.usage = Some(Usage {
            cache_read_tokens: counts.cache_read,
            cache_write_tokens: counts.cache_creation,
            reasoning_tokens: counts.thinking,
            ..Usage::new(counts.input.saturating_add(cached), counts.output)
        });
    }

    /// Starts a part with whatever `block` holds already, which is all of it in a reply that is not
    /// streamed.
    fn open_block(&mut self, block: &Value, draft: &mut Draft<'_>) -> Result<usize, ModelError> {
        let part = match block["type"].as_str().unwrap_or_default() {
            "text" => draft.open(DraftPartKind::Text)?,
            "thinking" => draft.open(DraftPartKind::Reasoning)?,
            "tool_use" => self.open_call(block, draft)?,
            _ => {
                let fields = block
                    .as_object()
                    .ok_or_else(|| invalid(format!("a block is not an object: {block}")))?;
                let part = draft.open(DraftPartKind::Vendor)?;
                draft.opaque_of(part).clone_from(fields);
                return Ok(part);
            }
        };
        extend_block(part, block, draft);
        Ok(part)
    }

    fn open_call(&mut self, block: &Value, draft: &mut Draft<'_>) -> Result<usize, ModelError> {
        let part = draft.open_call(non_empty(&block["id"]))?;
        draft.name_call(part, block["name"].as_str().unwrap_or_default());
        // In a stream, `{}` only holds the place of what the deltas bring.
        let input = &block["input"];
        if !input.is_null() && *input != json!({}) {
            self.inputs.push((part, input.to_string()));
        }
        // A call that the provider's code execution made must go back with its caller.
        if block["caller"].is_object() && block["caller"]["type"] != "direct" {
            draft
                .opaque_of(part)
                .insert("caller".into(), block["caller"].clone());
        }
        Ok(part)
    }
}

/// The part that `delta` is for. Some gateways send a call's JSON under the index of a text.
fn owner_of(delta: &Value, indexed: usize, draft: &Draft<'_>) -> usize {
    let parts = draft.parts();
    let is_words = matches!(
        parts[indexed].kind,
        DraftPartKind::Text | DraftPartKind::Reasoning
    );
    if !is_words || !delta["partial_json"].is_string() {
        return indexed;
    }
    let is_call = |part: &DraftPart| matches!(part.kind, DraftPartKind::Call { .. });
    parts.iter().rposition(is_call).unwrap_or(indexed)
}

/// Adds the text, signature and citations of `delta` to a part. `delta` may also be a whole block,
/// which has the same fields.
fn extend_block(part: usize, delta: &Value, draft: &mut Draft<'_>) {
    let field = match draft.parts()[part].kind {
        DraftPartKind::Text => "text",
        DraftPartKind::Reasoning => "thinking",
        _ => "partial_json",
    };
    draft.append(part, delta[field].as_str().unwrap_or_default());
    if let Some(piece) = non_empty(&delta["signature"]) {
        let entry = draft.opaque_of(part).entry("signature");
        if let Value::String(signature) = entry.or_insert_with(|| "".into()) {
            signature.push_str(piece);
        }
    }
    for citation in elements(&delta["citations"]).chain(delta.get("citation")) {
        draft.add_citation(citation);
    }
}

/// Takes in why the model stopped and where its code ran, if `ending` says so.
fn read_stop_reason(ending: &Value, draft: &mut Draft<'_>) {
    if let Some(reason) = non_empty(&ending["stop_reason"]) {
        draft.finish_reason = Some(FinishReason::named(reason));
    }
    if ending["stop_details"].is_object() {
        draft
            .metadata
            .insert(STOP_DETAILS.into(), ending["stop_details"].clone());
    }
    if let Some(id) = non_empty(&ending["container"]["id"]) {
        draft.opaque.insert("container".into(), id.into());
    }
}
