//! A reply while it arrives.

use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::{names::tool_name_from_wire, non_empty};
use crate::{
    engine::event::emit_message,
    message::{Block, Delta, Message, MessageChunk, Reasoning, Role, ToolCall, Usage, VendorData},
    model::{FinishReason, ModelError, ModelErrorKind, ModelReply, ModelRequest, ToolSpec},
    util::id::random_text,
};

/// Finding a fragment's part scans the parts, so their number is bounded.
const MAX_PARTS: usize = 4_096;
/// A stored key of a message's metadata.
const CITATIONS: &str = "stategraph.citations";

/// The message that a decoder builds, and the deltas that it owes to the run's stream.
#[derive(Default)]
pub(crate) struct Draft<'a> {
    id: String,
    /// The model that was asked, until the server names the one that answers.
    pub(super) model: String,
    response_id: Option<String>,
    vendor: &'a str,
    tools: &'a [ToolSpec],
    #[cfg_attr(not(feature = "openai"), expect(dead_code))]
    pub max_tokens: Option<u32>,
    has_response_schema: bool,
    parts: Vec<DraftPart>,
    /// The deltas since the last [`emit`](Self::emit).
    unsent: Vec<Delta>,
    pub(super) has_emitted: bool,
    pub finish_reason: Option<FinishReason>,
    pub usage: Option<Usage>,
    /// What the vendor wants back with the message.
    pub opaque: Map<String, Value>,
    pub metadata: Map<String, Value>,
}

/// A block of the message, as far as it has arrived.
pub(crate) struct DraftPart {
    pub kind: DraftPartKind,
    /// The text, or the JSON of a call's arguments.
    pub text: String,
    /// What the vendor wants back with the block.
    pub opaque: Map<String, Value>,
    /// For text, what the server says that it is for.
    pub phase: Option<String>,
    /// For a call, whether the model did not get to finish it.
    pub is_cut_off: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) enum DraftPartKind {
    Text,
    Reasoning,
    Call {
        id: String,
        /// The id that the server gave, which may be that of another call too.
        server_id: Option<String>,
        name: String,
    },
    /// The text is its address.
    #[cfg(feature = "openai")]
    Image,
    /// All of the block is opaque, and any text is the JSON of its `input`.
    Vendor,
    /// It has turned out to be a part of another, or to repeat one.
    Discarded,
}

impl DraftPart {
    pub fn holds_json(&self) -> bool {
        is_json(&self.text)
    }

    /// Whether this is a call that `other` states too, with the same or with fuller arguments.
    pub fn is_stated_by(&self, other: &Self) -> bool {
        let identity = self.identity();
        identity.is_some()
            && identity == other.identity()
            && (self.text.trim().is_empty() || is_same_json(&self.text, &other.text))
    }

    /// The server's id and the name of a call.
    fn identity(&self) -> Option<(&str, &str)> {
        match &self.kind {
            DraftPartKind::Call {
                server_id, name, ..
            } => Some((server_id.as_deref()?, name)),
            _ => None,
        }
    }

    /// `None` for empty text, and for a vendor's block whose input is not JSON.
    fn into_block(mut self, vendor: &str) -> Option<Block> {
        let cut_off = self.is_cut_off;
        Some(match self.kind {
            DraftPartKind::Discarded => return None,
            #[cfg(feature = "openai")]
            DraftPartKind::Image => crate::message::Image::url(self.text).into(),
            DraftPartKind::Text if self.text.is_empty() => return None,
            DraftPartKind::Text => self.text.into(),
            DraftPartKind::Reasoning if self.opaque.is_empty() => Reasoning::new(self.text).into(),
            DraftPartKind::Reasoning => Reasoning::new(self.text)
                .with_vendor(vendor, self.opaque)
                .into(),
            DraftPartKind::Call { id, name, .. } => {
                let has_no_arguments = self.text.trim().is_empty() && !cut_off;
                let arguments = if has_no_arguments { "{}" } else { &self.text };
                let mut call = ToolCall::new(id, name, arguments);
                if !self.opaque.is_empty() {
                    call = call.with_vendor(vendor, self.opaque);
                }
                if cut_off {
                    call = call.cut_off();
                }
                call.into()
            }
            DraftPartKind::Vendor => {
                if !self.text.is_empty() {
                    let input = serde_json::from_str(&self.text).ok()?;
                    self.opaque.insert("input".into(), input);
                }
                let mut data = VendorData::default();
                data.insert(vendor, self.opaque);
                Block::Vendor(data)
            }
        })
    }
}

pub(crate) fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// Whether two texts are the same JSON, however they are spaced.
pub(crate) fn is_same_json(one: &str, other: &str) -> bool {
    let parse = |text| serde_json::from_str::<Value>(text).ok();
    one == other || parse(one).is_some_and(|value| Some(value) == parse(other))
}

impl<'a> Draft<'a> {
    pub fn new(model: &str, vendor: &'a str, request: &'a ModelRequest<'_>) -> Self {
        Self {
            // The server's id is not used: some servers give every reply the same one, and a
            // message with a known id replaces the earlier one in the state.
            id: random_text(),
            model: model.to_owned(),
            vendor,
            tools: request.tools(),
            max_tokens: request.max_tokens(),
            has_response_schema: request.response_schema().is_some(),
            ..Self::default()
        }
    }

    pub fn parts(&self) -> &[DraftPart] {
        &self.parts
    }

    pub fn opaque_of(&mut self, part: usize) -> &mut Map<String, Value> {
        &mut self.parts[part].opaque
    }

    #[cfg(feature = "openai")]
    pub fn part_mut(&mut self, part: usize) -> &mut DraftPart {
        &mut self.parts[part]
    }

    /// The names under which the request's tools were sent.
    #[cfg(feature = "openai")]
    pub fn offered_names(&self) -> impl Iterator<Item = std::borrow::Cow<'a, str>> {
        self.tools
            .iter()
            .map(|tool| super::names::wire_name(tool.name()))
    }

    /// Takes in the id and the model of `reply`, where it has them.
    pub fn identify(&mut self, reply: &Value) {
        if let Some(id) = non_empty(&reply["id"]) {
            self.response_id.get_or_insert_with(|| id.to_owned());
        }
        if let Some(model) = non_empty(&reply["model"]) {
            model.clone_into(&mut self.model);
        }
    }

    pub fn add_citation(&mut self, citation: &Value) {
        let entry = self.metadata.entry(CITATIONS);
        if let Value::Array(citations) = entry.or_insert_with(|| Value::Array(Vec::new())) {
            citations.push(citation.clone());
        }
    }

    /// Starts a part, and returns its place.
    pub fn open(&mut self, kind: DraftPartKind) -> Result<usize, ModelError> {
        if self.parts.len() == MAX_PARTS {
            let problem = format!("the model's reply has more than {MAX_PARTS} blocks");
            return Err(ModelError::new(ModelErrorKind::ReplyTooLarge, problem));
        }
        self.parts.push(DraftPart {
            kind,
            text: String::new(),
            opaque: Map::new(),
            phase: None,
            is_cut_off: false,
        });
        Ok(self.parts.len() - 1)
    }

    /// Starts a call, under an id of our own if the server's is missing or taken. The stream learns
    /// of it once it is named.
    pub fn open_call(&mut self, server_id: Option<&str>) -> Result<usize, ModelError> {
        let id = match server_id {
            Some(id) if !self.has_call(id) => id.to_owned(),
            _ => format!("call_{}", random_text()),
        };
        self.open(DraftPartKind::Call {
            id,
            server_id: server_id.map(str::to_owned),
            name: String::new(),
        })
    }

    fn has_call(&self, call_id: &str) -> bool {
        self.parts
            .iter()
            .any(|part| matches!(&part.kind, DraftPartKind::Call { id, .. } if id == call_id))
    }

    /// Names a call, and announces it even if no arguments follow.
    pub fn name_call(&mut self, part: usize, wire_name: &str) {
        let tool = tool_name_from_wire(wire_name, self.tools);
        if let DraftPartKind::Call { id, name, .. } = &mut self.parts[part].kind
            && name != tool
        {
            tool.clone_into(name);
            self.unsent.push(Delta::tool_call(&*id, &*name, ""));
        }
    }

    /// Adds `piece` to a part's text, and queues it as a delta.
    pub fn append(&mut self, part: usize, piece: &str) {
        if piece.is_empty() {
            return;
        }
        let part = &mut self.parts[part];
        part.text.push_str(piece);
        self.unsent.push(match &part.kind {
            DraftPartKind::Text => Delta::Text(piece.into()),
            DraftPartKind::Reasoning => Delta::Reasoning(piece.into()),
            DraftPartKind::Call { id, name, .. } => Delta::tool_call(id, name, piece),
            _ => return,
        });
    }

    /// Makes `text` all of a part's text. The stream gets what that adds to the pieces so far.
    #[cfg(feature = "openai")]
    pub fn restate(&mut self, part: usize, text: &str) {
        match text.strip_prefix(self.parts[part].text.as_str()) {
            Some(rest) => self.append(part, rest),
            None => text.clone_into(&mut self.parts[part].text),
        }
    }

    /// Marks a call as cut off if nothing says that the model finished it, and its tool takes
    /// arguments that have not come. Otherwise it would run with none.
    pub fn doubt(&mut self, part: usize) {
        let part = &mut self.parts[part];
        let DraftPartKind::Call { name, .. } = &part.kind else {
            return;
        };
        let tool = self.tools.iter().find(|tool| tool.name() == name);
        let properties = tool.and_then(|tool| tool.parameters()["properties"].as_object());
        let takes_arguments = properties.is_some_and(|properties| !properties.is_empty());
        part.is_cut_off |= takes_arguments && part.text.trim().is_empty();
    }

    /// Forgets the reply so far, because a gateway has begun it anew.
    pub fn restart(&mut self) {
        self.parts.clear();
        self.opaque.clear();
        self.metadata.clear();
        self.response_id = None;
        self.finish_reason = None;
    }

    /// Sends the queued deltas to the run's stream.
    pub(super) async fn emit(&mut self) {
        for delta in self.unsent.drain(..) {
            self.has_emitted = true;
            emit_message(MessageChunk::new(&self.id, delta)).await;
        }
    }

    pub(super) fn finish(mut self) -> ModelReply {
        self.mark_cut_off_calls();
        self.discard_repeated_calls();
        self.mark_commentary();
        let is_text = |part: &&DraftPart| part.kind == DraftPartKind::Text && !part.text.is_empty();
        let texts = self.parts.iter().filter(is_text);
        let phases = texts.map(|part| part.phase.clone()).collect();
        let parts = self.parts.into_iter();
        let blocks = parts.filter_map(|part| part.into_block(self.vendor));

        let mut message = Message::new(Role::Assistant);
        *message.metadata_mut() = self.metadata;
        message = message
            .with_id(self.id)
            .with_blocks(blocks)
            .with_phases(phases)
            .with_model(self.model);
        if let Some(id) = self.response_id {
            message = message.with_response_id(id);
        }
        if let Some(usage) = self.usage {
            message = message.with_usage(usage);
        }
        if !self.opaque.is_empty() {
            message = message.with_vendor(self.vendor, self.opaque);
        }
        let reply = ModelReply::new(message);
        match self.finish_reason {
            // The message must not claim a reason that the server did not give.
            None => reply,
            // Some servers say this after calls too.
            Some(FinishReason::Stop) => {
                let reason = reply.finish_reason().clone();
                reply.with_finish_reason(reason)
            }
            Some(reason) => reply.with_finish_reason(reason),
        }
    }

    /// A typed response follows the work of hosted tools, and is no part of the words before that.
    fn mark_commentary(&mut self) {
        let work = self
            .parts
            .iter()
            .rposition(|part| part.kind == DraftPartKind::Vendor);
        if let Some(work) = work.filter(|_| self.has_response_schema) {
            for part in &mut self.parts[..work] {
                part.phase.get_or_insert_with(|| "commentary".into());
            }
        }
    }

    fn mark_cut_off_calls(&mut self) {
        let last = self
            .parts
            .iter()
            .rposition(|part| part.kind != DraftPartKind::Discarded);
        for place in 0..self.parts.len() {
            let part = &mut self.parts[place];
            match self.finish_reason {
                Some(FinishReason::Stop | FinishReason::ToolCalls) => {}
                Some(FinishReason::Refusal) => part.is_cut_off = true,
                // The last call is suspect even if it parses, since some servers close its brackets.
                Some(FinishReason::Length) => {
                    part.is_cut_off |= Some(place) == last || !part.holds_json()
                }
                _ => self.doubt(place),
            }
        }
    }

    /// Some gateways send a call twice under its one id, and it must not run twice.
    fn discard_repeated_calls(&mut self) {
        // The later statement goes first, because the earlier one has the server's id.
        for place in (0..self.parts.len()).rev() {
            let part = &self.parts[place];
            let mut others = self.parts.iter().enumerate();
            if others.any(|(at, other)| at != place && part.is_stated_by(other)) {
                self.parts[place].kind = DraftPartKind::Discarded;
            }
        }
    }
}
