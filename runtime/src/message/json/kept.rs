//! What JSON had that a message has no place for. It is kept in the metadata.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::part;
use crate::message::{Block, Message};

// These keys are stored.
/// A map of the fields that a message does not have.
pub(super) const EXTRA: &str = "stategraph.extra";
/// A list with a [`Kept`] for each block.
pub(super) const PARTS: &str = "stategraph.parts";
/// LangChain's mark on a system message whose role was `developer`.
pub(super) const OPENAI_ROLE: &str = "__openai_role__";

/// What came with one block.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Kept {
    /// The part of the content that the block was read from, with null in place of what the block
    /// holds. So nothing is stored twice, and text that is redacted later does not survive here.
    #[serde(skip_serializing_if = "Value::is_null")]
    part: Value,
    /// JSON pointers to those nulls.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    holes: Vec<String>,
    /// The unknown fields of a listed call, or of a block in our own form.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub fields: Map<String, Value>,
}

impl Kept {
    pub fn of_fields(fields: Map<String, Value>) -> Self {
        Self {
            fields,
            ..Self::default()
        }
    }

    /// One for each block of `message`, unless it has none or its blocks are no longer as many.
    pub fn all_of(message: &Message) -> Option<Vec<Self>> {
        let all = Vec::<Self>::deserialize(message.metadata.get(PARTS)?).ok()?;
        (all.len() == message.content.len()).then_some(all)
    }

    pub fn is_empty(&self) -> bool {
        !self.has_part() && self.fields.is_empty()
    }

    pub fn has_part(&self) -> bool {
        !self.part.is_null()
    }

    /// Keeps the `part` that `block` was read from.
    pub fn set_part(&mut self, mut part: Value, block: &Block) {
        for (places, piece) in part::pieces(block) {
            for &place in places {
                if let Some(value) = part.pointer_mut(place)
                    && !piece.is_null()
                    && *value == piece
                {
                    *value = Value::Null;
                    self.holes.push(place.to_owned());
                }
            }
        }
        self.part = part;
    }

    /// That part, with what `block` holds now. `None` if there is none, or the block does not fit.
    pub fn part(&self, block: &Block) -> Option<Value> {
        let mut part = Value::from(self.part.as_object()?.clone());
        let pieces = part::pieces(block);
        for hole in &self.holes {
            let (_, piece) = pieces
                .iter()
                .find(|(places, _)| places.contains(&hole.as_str()))?;
            *part.pointer_mut(hole)? = piece.clone();
        }
        Some(part)
    }
}

#[cfg(any(feature = "anthropic", feature = "openai"))]
impl Message {
    /// Whether an imported part had a field that its block lacks, beyond those that give its form.
    pub(crate) fn has_kept_fields(&self) -> bool {
        fn says_more(value: &Value) -> bool {
            let Value::Object(fields) = value else {
                return !value.is_null();
            };
            let mut fields = fields.iter();
            fields.any(|(name, inner)| !name.ends_with("type") && says_more(inner))
        }

        let mut all = Kept::all_of(self).into_iter().flatten();
        all.any(|kept| !kept.fields.is_empty() || says_more(&kept.part))
    }
}
