//! The blocks that a message is made of.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

/// One piece of a message's content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Block {
    /// Plain text.
    Text(String),
    /// A picture.
    Image(Image),
    /// The model's request to run a tool.
    ToolCall(ToolCall),
    /// What the model thought before it answered.
    Reasoning(Reasoning),
    /// A block that only its vendor understands.
    Vendor(VendorData),
}

macro_rules! blocks_from {
    ($($ty:ty => $variant:ident),*) => {$(
        impl From<$ty> for Block {
            fn from(content: $ty) -> Self {
                Self::$variant(content.into())
            }
        }
    )*};
}

blocks_from!(String => Text, &str => Text, Image => Image, ToolCall => ToolCall, Reasoning => Reasoning);

/// A picture, by address or inline.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Image {
    /// An address that the provider fetches.
    Url(String),
    /// The picture itself.
    Base64 {
        /// Such as `image/png`.
        media_type: String,
        /// The file's bytes in standard Base64.
        data: String,
    },
}

impl Image {
    /// A picture that the provider fetches.
    pub fn url(url: impl Into<String>) -> Self {
        Self::Url(url.into())
    }

    /// A picture that is sent along.
    pub fn base64(media_type: impl Into<String>, data: impl Into<String>) -> Self {
        Self::Base64 { media_type: media_type.into(), data: data.into() }
    }
}

/// A model's request to run a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    id: String,
    name: String,
    arguments: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    cut_off: bool,
    #[serde(default, skip_serializing_if = "VendorData::is_empty")]
    vendor: VendorData,
}

impl ToolCall {
    /// `arguments` is JSON text, or a [`Value`]. It is kept as given, since models also send broken JSON.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: impl ToString) -> Self {
        let arguments = arguments.to_string();
        Self { id: id.into(), name: name.into(), arguments, cut_off: false, vendor: VendorData::default() }
    }

    /// Marks a call that the model did not get to finish.
    #[must_use]
    pub fn cut_off(mut self) -> Self {
        self.cut_off = true;
        self
    }

    /// The same call under another id and with other arguments.
    pub(crate) fn rewritten(&self, id: String, arguments: String) -> Self {
        Self { id, name: self.name.clone(), arguments, cut_off: self.cut_off, vendor: self.vendor.clone() }
    }

    /// Attaches data that `vendor` wants back unchanged, such as a signature.
    #[must_use]
    pub fn with_vendor(mut self, vendor: impl Into<String>, data: impl Into<Value>) -> Self {
        self.vendor.insert(vendor, data);
        self
    }

    /// The id that the result must carry.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The arguments as the model wrote them.
    pub fn arguments(&self) -> &str {
        &self.arguments
    }

    /// Whether the model ran out of tokens in this call. Never run one, even if its arguments are valid JSON: some
    /// servers close the brackets themselves.
    pub fn is_cut_off(&self) -> bool {
        self.cut_off
    }

    /// Parses the arguments strictly.
    ///
    /// # Errors
    /// If they are not JSON, are cut off, or do not fit `T`.
    pub fn parse_arguments<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        if self.cut_off {
            return Err(serde::de::Error::custom("the arguments were cut off by the token limit"));
        }
        serde_json::from_str(&self.arguments)
    }

    /// The data that vendors want back unchanged.
    pub fn vendor(&self) -> &VendorData {
        &self.vendor
    }
}

/// What a model thought before it answered. The text may be withheld while its signature is present.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reasoning {
    text: String,
    #[serde(default, skip_serializing_if = "VendorData::is_empty")]
    vendor: VendorData,
}

impl Reasoning {
    /// Reasoning with no vendor data.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), vendor: VendorData::default() }
    }

    /// Attaches data that `vendor` wants back unchanged, such as a signature.
    #[must_use]
    pub fn with_vendor(mut self, vendor: impl Into<String>, data: impl Into<Value>) -> Self {
        self.vendor.insert(vendor, data);
        self
    }

    /// The text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The data that vendors want back unchanged.
    pub fn vendor(&self) -> &VendorData {
        &self.vendor
    }
}

/// Opaque data by vendor name. It is stored with the message, and each vendor's goes back to that vendor alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct VendorData(BTreeMap<String, Value>);

impl VendorData {
    /// Sets the data of `vendor`.
    pub fn insert(&mut self, vendor: impl Into<String>, data: impl Into<Value>) {
        self.0.insert(vendor.into(), data.into());
    }

    /// The data of `vendor`.
    pub fn get(&self, vendor: &str) -> Option<&Value> {
        self.0.get(vendor)
    }

    /// Whether no vendor has any.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Content that is one text block is written as that text.
pub(super) mod text_or_blocks {
    use std::fmt;

    use serde::{
        Deserialize, Deserializer, Serialize, Serializer,
        de::{SeqAccess, Visitor, value::SeqAccessDeserializer},
    };

    use super::Block;

    pub(in crate::message) fn serialize<S: Serializer>(blocks: &[Block], serializer: S) -> Result<S::Ok, S::Error> {
        match blocks {
            [Block::Text(text)] => serializer.serialize_str(text),
            blocks => blocks.serialize(serializer),
        }
    }

    pub(in crate::message) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Block>, D::Error> {
        deserializer.deserialize_any(Content)
    }

    struct Content;

    impl<'de> Visitor<'de> for Content {
        type Value = Vec<Block>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("text or a list of blocks")
        }

        fn visit_str<E>(self, text: &str) -> Result<Vec<Block>, E> {
            Ok(vec![text.into()])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, blocks: A) -> Result<Vec<Block>, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(blocks))
        }
    }
}
