//! Reads the fields of our own form straight into their types, since every load of a thread comes
//! through here. Whatever else it meets is set aside as JSON.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{
        DeserializeSeed, EnumAccess, MapAccess, SeqAccess, Visitor,
        value::{EnumAccessDeserializer, MapAccessDeserializer, SeqAccessDeserializer},
    },
};
use serde_json::{Map, Value};

use super::sieve::{Name, Sifted};
use crate::message::{Block, Image, Reasoning, ToolCall, Usage, VendorData};

/// The fields of a message, in the order in which they are written.
#[derive(Default, Deserialize)]
#[serde(rename = "Message", default, expecting = "a message")]
pub(super) struct Fields {
    /// Text, except that LangChain's constructor form has the path of a class here.
    pub id: Option<Value>,
    pub role: Option<RoleName>,
    pub content: Content,
    pub name: Option<Box<str>>,
    pub tool_call_id: Option<Box<str>>,
    pub is_error: bool,
    pub usage: Option<Sifted<Box<Usage>>>,
    pub metadata: Option<Map<String, Value>>,
    pub vendor: VendorData,
}

impl Fields {
    /// The name of a field that is set, other than the role and the content.
    pub fn any_field(&self) -> Option<&'static str> {
        let fields = [
            ("id", self.id.is_some()),
            ("name", self.name.is_some()),
            ("tool_call_id", self.tool_call_id.is_some()),
            ("is_error", self.is_error),
            ("usage", self.usage.is_some()),
            ("metadata", self.metadata.is_some()),
            ("vendor", !self.vendor.is_empty()),
        ];
        let set = fields.into_iter().find(|(_, is_set)| *is_set);
        set.map(|(name, _)| name)
    }
}

pub(super) struct RoleName(pub Cow<'static, str>);

impl<'de> Deserialize<'de> for RoleName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let ours = Name(&["system", "user", "assistant", "tool"]);
        ours.deserialize(deserializer).map(Self)
    }
}

#[derive(Default)]
pub(super) enum Content {
    #[default]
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

    fn visit_unit<E>(self) -> Result<Content, E> {
        Ok(Content::Absent)
    }

    fn visit_str<E>(self, text: &str) -> Result<Content, E> {
        Ok(Content::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Content, A::Error> {
        // The hint comes from the input, which may be damaged.
        let mut blocks = Vec::with_capacity(list.size_hint().unwrap_or(0).min(1024));
        while let Some(part) = list.next_element()? {
            match part {
                Part::Ours(block, rest) if rest.is_empty() => blocks.push(block),
                other => {
                    let mut parts: Vec<_> = blocks.into_iter().map(Part::of).collect();
                    parts.push(other);
                    while let Some(part) = list.next_element()? {
                        parts.push(part);
                    }
                    return Ok(Content::Parts(parts));
                }
            }
        }
        Ok(Content::Blocks(blocks))
    }
}

impl<'de> Deserialize<'de> for Part {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(PartVisitor)
    }
}

struct PartVisitor;

impl<'de> Visitor<'de> for PartVisitor {
    type Value = Part;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a block of content")
    }

    fn visit_str<E>(self, text: &str) -> Result<Part, E> {
        Ok(Part::of(text))
    }

    /// Formats such as YAML have a syntax of their own for a variant.
    fn visit_enum<A: EnumAccess<'de>>(self, block: A) -> Result<Part, A::Error> {
        Block::deserialize(EnumAccessDeserializer::new(block)).map(Part::of)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Part, A::Error> {
        let ours = Name(&["text", "image", "tool_call", "reasoning", "vendor"]);
        let Some(key) = map.next_key_seed(ours)? else {
            return Ok(Part::Theirs(Map::new().into()));
        };
        let body = match &*key {
            "tool_call" => {
                let call: Sifted<ToolCall> = map.next_value()?;
                Part::Ours(call.known.into(), call.rest)
            }
            "reasoning" => map.next_value_seed(ReasoningVisitor)?,
            "vendor" => Part::of(Block::of_vendor(map.next_value()?)),
            _ => Part::Theirs(map.next_value()?),
        };
        let mut others = Map::new();
        while let Some((key, value)) = map.next_entry()? {
            others.insert(key, value);
        }
        let (block, rest) = match body {
            Part::Ours(block, rest) => (block, rest),
            Part::Theirs(Value::String(text)) if key == "text" && others.is_empty() => {
                return Ok(Part::of(text));
            }
            Part::Theirs(mut body) => {
                let is_image = key == "image" && others.is_empty();
                let Some(image) = is_image.then(|| take_image(&mut body)).flatten() else {
                    others.insert(key.into_owned(), body);
                    return Ok(Part::Theirs(others.into()));
                };
                let rest = body.as_object_mut().map(std::mem::take);
                (image.into(), rest.unwrap_or_default())
            }
        };
        if !rest.is_empty() {
            others.insert(key.into_owned(), rest.into());
        }
        Ok(Part::Ours(block, others))
    }
}

/// Moves our image out of `body`, and leaves all else.
fn take_image(body: &mut Value) -> Option<Image> {
    let take = |fields: &mut Map<String, Value>, key| match fields.remove(key)? {
        Value::String(text) => Some(text),
        _ => None,
    };
    if body["url"].is_string() {
        return take(body.as_object_mut()?, "url").map(Image::url);
    }
    if !(body["base64"]["media_type"].is_string() && body["base64"]["data"].is_string()) {
        return None;
    }
    let source = body["base64"].as_object_mut()?;
    let image = Image::base64(take(source, "media_type")?, take(source, "data")?);
    if source.is_empty() {
        body.as_object_mut()?.remove("base64");
    }
    Some(image)
}

/// Under the key `reasoning` we have a struct, and LangChain has the text.
struct ReasoningVisitor;

impl<'de> DeserializeSeed<'de> for ReasoningVisitor {
    type Value = Part;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Part, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ReasoningVisitor {
    type Value = Part;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("reasoning")
    }

    fn visit_unit<E>(self) -> Result<Part, E> {
        Ok(Part::Theirs(Value::Null))
    }

    fn visit_str<E>(self, text: &str) -> Result<Part, E> {
        Ok(Part::Theirs(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, fields: A) -> Result<Part, A::Error> {
        Reasoning::deserialize(SeqAccessDeserializer::new(fields)).map(Part::of)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Part, A::Error> {
        let reasoning = Sifted::<Reasoning>::deserialize(MapAccessDeserializer::new(fields))?;
        Ok(Part::Ours(reasoning.known.into(), reasoning.rest))
    }
}
