//! Reads a Responses reply. Deltas feed the run's stream, and an item's last statement decides what
//! the message holds. Unknown events are skipped, and unknown items kept for the vendor.

use serde_json::Value;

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

/// The fields of a call that are ours, or that the server would have to look up.
const KNOWN_CALL_FIELDS: [&str; 7] = [
    "type",
    "id",
    "status",
    "call_id",
    "name",
    "arguments",
    "created_by",
];
const BETWEEN_SUMMARIES: &str = "\n\n";

/// Reads the events of the Responses API, which sends a reply item by item.
#[derive(Default)]
pub(super) struct ResponsesDecoder {
    items: Vec<Item>,
    refused: bool,
    ended: bool,
}

/// An item of the output as the server refers to it.
struct Item {
    part: usize,
    kind: String,
    index: Option<u64>,
    id: Option<String>,
    call_id: Option<String>,
    is_done: bool,
}

impl Decoder for ResponsesDecoder {
    fn event(&mut self, event: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        let name = event["type"].as_str().unwrap_or_default();
        let index = event["output_index"].as_u64();
        match name.strip_prefix("response.").unwrap_or_default() {
            "created" => {
                *self = Self::default();
                draft.restart();
                draft.identify(&event["response"]);
            }
            "output_item.added" if self.is_announced(index, &event["item"]) => {}
            "output_item.added" => drop(self.open(index, &event["item"], draft)?),
            "output_item.done" => {
                let item = &event["item"];
                let place = match self.stated_by(index, item) {
                    Some(place) => place,
                    None => self.open(index, item, draft)?,
                };
                self.close(place, item, draft);
            }
            "output_text.delta" => self.append("message", event, draft)?,
            "refusal.delta" => {
                self.refused = true;
                self.append("message", event, draft)?;
            }
            "function_call_arguments.delta" => self.append("function_call", event, draft)?,
            "function_call_arguments.done" => {
                if let Some(item) = self.named_by("function_call", event)
                    && !item.is_done
                    && let Some(arguments) = non_empty(&event["arguments"])
                {
                    draft.restate(item.part, arguments);
                }
            }
            "reasoning_summary_part.added" if event["summary_index"].as_u64() > Some(0) => {
                if let Some(item) = self.named_by("reasoning", event) {
                    draft.append(item.part, BETWEEN_SUMMARIES);
                }
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                self.append("reasoning", event, draft)?;
            }
            status @ ("completed" | "incomplete" | "failed") => {
                self.read_response(&event["response"], status, draft)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn whole(&mut self, reply: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        if !reply["output"].is_array() {
            return Err(invalid(format!("the reply holds no output: {reply}")));
        }
        self.read_response(reply, "completed", draft)
    }

    fn progress(&self, _: &Draft<'_>) -> ReplyProgress {
        if self.ended {
            ReplyProgress::Ended
        } else {
            ReplyProgress::Unfinished
        }
    }
}

impl ResponsesDecoder {
    fn open(
        &mut self,
        index: Option<u64>,
        item: &Value,
        draft: &mut Draft<'_>,
    ) -> Result<usize, ModelError> {
        let Some(kind) = item["type"].as_str() else {
            return Err(invalid(format!(
                "an item of the output has no type: {item}"
            )));
        };
        let call_id = non_empty(&item["call_id"]);
        let part = match kind {
            "message" => draft.open(DraftPartKind::Text)?,
            "reasoning" => draft.open(DraftPartKind::Reasoning)?,
            "function_call" => draft.open_call(call_id)?,
            // It is kept once it is done, since the server would refuse a part of it.
            _ => draft.open(DraftPartKind::Discarded)?,
        };
        read_labels(part, item, draft);
        self.items.push(Item {
            part,
            kind: kind.to_owned(),
            index,
            id: non_empty(&item["id"]).map(str::to_owned),
            call_id: call_id.map(str::to_owned),
            is_done: false,
        });
        Ok(self.items.len() - 1)
    }

    /// Whether `item` was added before, and is not done yet.
    fn is_announced(&self, index: Option<u64>, item: &Value) -> bool {
        self.items.last().is_some_and(|last| {
            let has_ids = last.id.as_deref() == non_empty(&item["id"])
                && last.call_id.as_deref() == non_empty(&item["call_id"]);
            has_ids && last.id.is_some() && last.index == index && !last.is_done
        })
    }

    /// The item that an `event` with a piece is about. Some gateways change an item's id from event
    /// to event, and others give no index or always the same.
    fn named_by(&self, kind: &str, event: &Value) -> Option<&Item> {
        let id = non_empty(&event["item_id"]);
        let index = event["output_index"].as_u64();
        let items = || self.items.iter().rev().filter(|item| item.kind == kind);
        let has_id = |item: &&Item| {
            id.is_some() && (item.id.as_deref() == id || item.call_id.as_deref() == id)
        };
        let has_index = |item: &&Item| index.is_none() || item.index == index;
        let by_both = items().filter(has_id).find(has_index);
        by_both
            .or_else(|| items().find(has_id))
            .or_else(|| items().filter(|item| !item.is_done).find(has_index))
    }

    /// The place of the item that `whole` states in full.
    fn stated_by(&self, index: Option<u64>, whole: &Value) -> Option<usize> {
        let id = non_empty(&whole["id"]);
        let call_id = non_empty(&whole["call_id"]);
        let find = |is_it: &dyn Fn(&Item) -> bool| {
            let mut items = self.items.iter();
            items.position(|item| whole["type"] == item.kind && is_it(item))
        };
        let is_named = |item: &Item| match call_id {
            Some(_) => item.call_id.as_deref() == call_id,
            None => id.is_some() && item.id.as_deref() == id,
        };
        let has_index = |item: &Item| index.is_none() || item.index == index;
        find(&|item| is_named(item) && has_index(item) && !item.is_done)
            .or_else(|| find(&|item| has_index(item) && !item.is_done))
            .or_else(|| find(&|item| is_named(item) && (has_index(item) || !item.is_done)))
    }

    fn append(
        &mut self,
        kind: &str,
        event: &Value,
        draft: &mut Draft<'_>,
    ) -> Result<(), ModelError> {
        let part = match self.named_by(kind, event) {
            Some(item) if item.is_done => return Ok(()),
            Some(item) => item.part,
            // The item's last statement will bring all of a call, and its name too.
            None if kind == "function_call" => return Ok(()),
            None => {
                let item = serde_json::json!({ "type": kind, "id": event["item_id"] });
                let place = self.open(event["output_index"].as_u64(), &item, draft)?;
                self.items[place].part
            }
        };
        draft.append(part, event["delta"].as_str().unwrap_or_default());
        Ok(())
    }

    /// Takes in the `whole` of the item at `place`.
    fn close(&mut self, place: usize, whole: &Value, draft: &mut Draft<'_>) {
        let item = &mut self.items[place];
        let was_done = std::mem::replace(&mut item.is_done, true);
        let part = item.part;
        read_labels(part, whole, draft);
        let mut fields = whole.as_object().cloned().unwrap_or_default();
        fields.retain(|_, value| !value.is_null());
        let text = match item.kind.as_str() {
            "message" => {
                fields.clear();
                self.refused |= elements(&whole["content"]).any(|part| part["type"] == "refusal");
                if !was_done {
                    let citations =
                        elements(&whole["content"]).flat_map(|part| elements(&part["annotations"]));
                    citations.for_each(|citation| draft.add_citation(citation));
                }
                texts(&whole["content"]).concat()
            }
            "reasoning" => {
                fields.remove("status");
                fields
                    .entry("summary")
                    .or_insert_with(|| Value::Array(Vec::new()));
                // Without its ciphertext it is never sent back, and its text is all that matters.
                if non_empty(&whole["encrypted_content"]).is_none() {
                    fields.clear();
                }
                let summary = texts(&whole["summary"]).join(BETWEEN_SUMMARIES);
                if summary.is_empty() {
                    texts(&whole["content"]).concat()
                } else {
                    summary
                }
            }
            "function_call" => {
                fields.retain(|field, _| !KNOWN_CALL_FIELDS.contains(&field.as_str()));
                draft.part_mut(part).is_cut_off = whole["status"] == "incomplete";
                if whole["status"] == "in_progress" {
                    item.is_done = false;
                }
                match &whole["arguments"] {
                    Value::Object(_) => whole["arguments"].to_string(),
                    arguments => arguments.as_str().unwrap_or_default().to_owned(),
                }
            }
            _ => {
                fields.remove("created_by");
                draft.part_mut(part).kind = DraftPartKind::Vendor;
                String::new()
            }
        };
        *draft.opaque_of(part) = fields;
        // Some gateways leave out here what they have sent in pieces.
        let is_placeholder = text == "{}" && !draft.parts()[part].text.is_empty();
        if !text.is_empty() && !is_placeholder {
            draft.restate(part, &text);
        }
    }

    /// Takes in the last statement of the reply. `status` counts if that has none.
    fn read_response(
        &mut self,
        response: &Value,
        status: &str,
        draft: &mut Draft<'_>,
    ) -> Result<(), ModelError> {
        self.ended = true;
        draft.identify(response);
        draft.usage = wire::usage(&response["usage"], "input_tokens", "output_tokens");
        let status = non_empty(&response["status"])
            .filter(|own| *own != "completed")
            .unwrap_or(status);
        if response["error"].is_object() {
            return Err(failure::of_body(None, response));
        }
        if status != "completed" && status != "incomplete" {
            let problem = format!("the model's reply has the status `{status}`");
            return Err(ModelError::new(ModelErrorKind::Server, problem));
        }
        self.read_output(&response["output"], draft)?;
        // llama.cpp calls a reply completed even if it has used up its tokens.
        let written = draft.usage.map_or(0, |usage| usage.output_tokens);
        let is_at_limit = draft
            .max_tokens
            .is_some_and(|limit| written >= limit.into());
        if status == "incomplete" || is_at_limit {
            let reason = non_empty(&response["incomplete_details"]["reason"]);
            draft.finish_reason = Some(match reason.map(FinishReason::named) {
                Some(FinishReason::Refusal) => FinishReason::Refusal,
                // Whichever limit it was, the reply is cut off.
                _ => FinishReason::Length,
            });
        } else if self.refused {
            draft.finish_reason = Some(FinishReason::Refusal);
        } else {
            draft.finish_reason = Some(FinishReason::Stop);
        }
        Ok(())
    }

    /// Takes in the items that no event has finished.
    fn read_output(&mut self, output: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        let streamed: Vec<_> = self.items.iter().map(|item| item.kind.clone()).collect();
        let mut is_matched = vec![false; streamed.len()];
        for whole in elements(output) {
            // Ids may have changed, so the nth item of a kind is the nth that was streamed.
            let is_it = |&place: &usize| !is_matched[place] && whole["type"] == streamed[place];
            let Some(place) = (0..streamed.len()).find(is_it) else {
                let place = self.open(None, whole, draft)?;
                self.close(place, whole, draft);
                continue;
            };
            is_matched[place] = true;
            let item = &self.items[place];
            let lacks_text = matches!(draft.parts()[item.part].text.as_str(), "" | "{}");
            if !item.is_done || (lacks_text && item.kind == "function_call") {
                self.close(place, whole, draft);
            }
        }
        for item in self.items.iter().filter(|item| !item.is_done) {
            draft.doubt(item.part);
        }
        Ok(())
    }
}

/// Takes in a call's name or a message's phase.
fn read_labels(part: usize, item: &Value, draft: &mut Draft<'_>) {
    if let Some(name) = non_empty(&item["name"]) {
        draft.name_call(part, name);
    }
    if let Some(phase) = non_empty(&item["phase"]) {
        draft.part_mut(part).phase = Some(phase.to_owned());
    }
}

/// The words in each of a list of parts.
fn texts(parts: &Value) -> Vec<&str> {
    let words = |part| non_empty(Value::get(part, "text").or(Value::get(part, "refusal"))?);
    elements(parts).filter_map(words).collect()
}
