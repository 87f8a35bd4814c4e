//! Reads a message's content. Our own blocks go straight into their types, and any other part is
//! set aside as JSON.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{
        DeserializeSeed, EnumAccess, MapAccess, SeqAccess, Visitor,
        value::{EnumAccessDeserializer, MapAccessDeserializer, SeqAccessDeserializer},
    },
};
use serde_json::{Map, Value, json};

use super::sieve::{Name, Rest, Sifted};
use crate::message::{Block, Image, Reasoning, ToolCall};

pub(super) enum Content {
    Absent,
    Text(String),
    /// A list with nothing but our own blocks.
    Blocks(Vec<Block>),
    Parts(Vec<Part>),
}

/// An entry of the content.
pub(super) enum Part {
    /// One of our blocks, and the fields beside it that it does not have.
    Ours(Block, Map<String, Value>),
    Theirs(Value),
}

impl Part {
    pub fn of(block: impl Into<Block>) -> Self {
        Self::Ours(block.into(), Map::new())
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ContentVisitor)
    }
}

struct ContentVisitor;

impl<'de> Visitor<'de> for ContentVisitor {
    type Value = Content;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text or a list of blocks")
    }

    fn visit_none<E>(self) -> Result<Content, E> {
        Ok(Content::Absent)
    }

    fn visit_unit<E>(self) -> Result<Content, E> {
        Ok(Content::Absent)
    }

    fn visit_str<E>(self, text: &str) -> Result<Content, E> {
        Ok(Content::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Content, A::Error> {
        let mut parts = Parts {
            // The hint comes from the input, which may be damaged.
            blocks: Vec::with_capacity(list.size_hint().unwrap_or(0).min(1024)),
            odd: Vec::new(),
        };
        while list.next_element_seed(&mut parts)?.is_some() {}
        if parts.odd.is_empty() {
            return Ok(Content::Blocks(parts.blocks));
        }
        let mut plain = parts.blocks.into_iter().map(Part::of);
        let mut all = Vec::new();
        for (place, part) in parts.odd {
            all.extend(plain.by_ref().take(place - all.len()));
            all.push(part);
        }
        all.extend(plain);
        Ok(Content::Parts(all))
    }
}

/// Takes in one entry of the content after the other.
struct Parts {
    /// The entries that are one of our blocks and nothing else.
    blocks: Vec<Block>,
    /// The others, each with its place among all.
    odd: Vec<(usize, Part)>,
}

impl Parts {
    fn push_odd(&mut self, part: Part) {
        self.odd.push((self.blocks.len() + self.odd.len(), part));
    }

    /// Adds `block`, which stood under `key` with the unknown fields `inside` and `beside` it.
    fn push(&mut self, key: &str, block: Block, inside: Rest, mut beside: Rest) {
        if !inside.is_empty() {
            beside.push((key.to_owned(), Value::from_iter(inside)));
        }
        if beside.is_empty() {
            self.blocks.push(block);
        } else {
            self.push_odd(Part::Ours(block, Map::from_iter(beside)));
        }
    }
}

impl<'de> DeserializeSeed<'de> for &mut Parts {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Parts {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a block of content")
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.blocks.push(text.into());
        Ok(())
    }

    /// Formats such as YAML have a syntax of their own for a variant.
    fn visit_enum<A: EnumAccess<'de>>(self, block: A) -> Result<(), A::Error> {
        let block = Block::deserialize(EnumAccessDeserializer::new(block))?;
        self.blocks.push(block);
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        const BLOCKS: &[&str] = &["text", "image", "tool_call", "reasoning", "vendor"];
        let Some(key) = map.next_key_seed(Name(BLOCKS))? else {
            self.push_odd(Part::Theirs(Map::new().into()));
            return Ok(());
        };
        let key = key.into_name(BLOCKS);
        let body = match &*key {
            "tool_call" => {
                let call: Sifted<ToolCall> = map.next_value()?;
                Body::Ours(call.known.into(), call.rest)
            }
            "reasoning" => map.next_value_seed(ReasoningVisitor)?,
            "vendor" => Body::Ours(Block::of_vendor(map.next_value()?), Rest::new()),
            _ => Body::Json(map.next_value()?),
        };
        let mut beside = Rest::new();
        while let Some(key) = map.next_key()? {
            beside.push((key, map.next_value()?));
        }
        match body {
            Body::Ours(block, inside) => self.push(&key, block, inside, beside),
            Body::Json(Value::String(text)) if key == "text" && beside.is_empty() => {
                self.blocks.push(text.into());
            }
            Body::Json(Value::Object(mut fields)) if key == "image" && beside.is_empty() => {
                match take_image(&mut fields) {
                    Some(image) => self.push(&key, image.into(), Rest::from_iter(fields), beside),
                    None => self.push_odd(Part::Theirs(json!({ key: fields }))),
                }
            }
            Body::Json(value) => {
                beside.push((key.into_owned(), value));
                self.push_odd(Part::Theirs(Value::from_iter(beside)));
            }
        }
        Ok(())
    }
}

/// What stands under the first key of an entry.
enum Body {
    Ours(Block, Rest),
    Json(Value),
}

/// Moves our image out of `fields`, and leaves all else.
fn take_image(fields: &mut Map<String, Value>) -> Option<Image> {
    let take = |fields: &mut Map<String, Value>, key| match fields.remove(key)? {
        Value::String(text) => Some(text),
        _ => None,
    };
    if fields.get("url").is_some_and(Value::is_string) {
        return take(fields, "url").map(Image::url);
    }
    let source = fields.get_mut("base64")?;
    if !(source["media_type"].is_string() && source["data"].is_string()) {
        return None;
    }
    let source = source.as_object_mut()?;
    let image = Image::base64(take(source, "media_type")?, take(source, "data")?);
    if source.is_empty() {
        fields.remove("base64");
    }
    Some(image)
}

/// Under the key `reasoning` we have a struct, and LangChain has the text.
struct ReasoningVisitor;

impl<'de> DeserializeSeed<'de> for ReasoningVisitor {
    type Value = Body;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Body, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ReasoningVisitor {
    type Value = Body;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("reasoning")
    }

    fn visit_unit<E>(self) -> Result<Body, E> {
        Ok(Body::Json(Value::Null))
    }

    fn visit_str<E>(self, text: &str) -> Result<Body, E> {
        Ok(Body::Json(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, fields: A) -> Result<Body, A::Error> {
        let reasoning = Reasoning::deserialize(SeqAccessDeserializer::new(fields))?;
        Ok(Body::Ours(reasoning.into(), Rest::new()))
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Body, A::Error> {
        let reasoning = Sifted::<Reasoning>::deserialize(MapAccessDeserializer::new(fields))?;
        Ok(Body::Ours(reasoning.known.into(), reasoning.rest))
    }
}
