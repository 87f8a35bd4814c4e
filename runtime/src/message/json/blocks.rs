//! Makes a message's blocks of the parts of its content and the calls that are listed beside it.

use serde_json::{Map, Value};

use super::{
    call,
    content::{Content, Part},
    error::JsonError,
    kept::Kept,
    note::Annotations,
    part,
};
use crate::message::{Block, ToolCall};

/// A call from `tool_calls` or `invalid_tool_calls`.
pub(super) struct Listed {
    call: ToolCall,
    place: Option<usize>,
    fields: Map<String, Value>,
}

/// Moves the calls out of `rest`. `None` if it has no list of calls, not even an empty one.
pub(super) fn take_calls(
    rest: &mut Map<String, Value>,
    metadata: &Map<String, Value>,
    note: &mut Annotations,
) -> Option<Vec<Listed>> {
    // Early versions of LangChain had the calls only in `additional_kwargs`.
    if let Some(calls) = metadata.get("tool_calls")
        && !rest.contains_key("tool_calls")
        && calls[0]["function"].is_object()
    {
        rest.insert("tool_calls".to_owned(), calls.clone());
    }
    let mut listed = None;
    for (key, is_invalid) in [("tool_calls", false), ("invalid_tool_calls", true)] {
        let Some(Value::Array(entries)) = rest.get_mut(key) else {
            continue;
        };
        let listed: &mut Vec<_> = listed.get_or_insert_default();
        entries.retain(|entry| {
            let Some((call, fields)) = call::read(entry, is_invalid) else {
                return true;
            };
            let (call, place) = note.restore_call(call);
            listed.push(Listed {
                call,
                place,
                fields,
            });
            false
        });
        if entries.is_empty() {
            rest.remove(key);
        } else {
            // The first release accepted anything under these keys, so this cannot be an error.
            tracing::warn!(
                target: "stategraph",
                "an entry of a message's `{key}` names no tool, so it is kept only as metadata"
            );
        }
    }
    listed
}

/// What the rest of a message says about its content.
pub(super) struct Context {
    pub is_langchain: bool,
    pub is_reply: bool,
    pub by_claude: bool,
    /// The listed calls that have no place yet.
    pub listed: Option<Vec<Listed>>,
}

impl Context {
    pub fn read(mut self, content: Content) -> Result<Vec<(Block, Kept)>, JsonError> {
        let has_calls = self.listed.as_ref().is_some_and(|calls| !calls.is_empty());
        let parts = match content {
            Content::Absent => Vec::new(),
            Content::Text(text) if text.is_empty() && has_calls => Vec::new(),
            Content::Text(text) => vec![Part::of(text)],
            Content::Blocks(blocks) => blocks.into_iter().map(Part::of).collect(),
            Content::Parts(parts) => parts,
        };
        let mut blocks = Vec::new();
        for part in parts {
            blocks.push(match part {
                Part::Ours(block, fields) => (block, Kept::of_fields(fields)),
                Part::Theirs(part) => self.read_part(part)?,
            });
        }
        let mut listed = self.listed.unwrap_or_default();
        listed.sort_by_key(|each| each.place.unwrap_or(usize::MAX));
        for each in listed {
            let place = each.place.unwrap_or(usize::MAX).min(blocks.len());
            blocks.insert(place, (each.call.into(), Kept::of_fields(each.fields)));
        }
        Ok(blocks)
    }

    fn read_part(&mut self, part: Value) -> Result<(Block, Kept), JsonError> {
        if let Some((block, mut kept)) = self.call_in(&part) {
            kept.set_part(part, &block);
            return Ok((block, kept));
        }
        let block = part::read(&part, self.by_claude);
        // Only LangChain allows a part without a type. Elsewhere it is a mistake in our own form.
        if !self.is_langchain && part["type"].is_null() && part::unknown(&block).is_some() {
            let keys: Vec<_> = part.as_object().into_iter().flat_map(Map::keys).collect();
            let reason = format!(
                "a block with the keys {keys:?} needs a `type`, or else a well-formed `text`, \
                 `image`, `tool_call`, `reasoning` or `vendor` as its only key"
            );
            return Err(JsonError::in_field("content", reason));
        }
        let is_usual = part::langchain(&block) == part
            || (!self.is_langchain && part::openai(&block).as_ref() == Some(&part));
        let mut kept = Kept::default();
        if !is_usual {
            kept.set_part(part, &block);
        }
        Ok((block, kept))
    }

    /// The call that `part` stands for. A list of calls has the last word, because LangChain runs
    /// only what is listed, and reviewers edit or strike calls there.
    fn call_in(&mut self, part: &Value) -> Option<(Block, Kept)> {
        let id = call::id_in(part).filter(|_| self.is_reply)?;
        let Some(listed) = &mut self.listed else {
            let (call, _) = call::read(part, part["type"] == "invalid_tool_call")?;
            return Some((call.into(), Kept::default()));
        };
        let Some(at) = listed.iter().position(|each| each.call.id() == id) else {
            tracing::warn!(
                target: "stategraph",
                "the call {id:?} is in a message's content but not in its `tool_calls`, so it is \
                 kept as a vendor block and will not run"
            );
            return None;
        };
        let found = listed.remove(at);
        Some((found.call.into(), Kept::of_fields(found.fields)))
    }
}
