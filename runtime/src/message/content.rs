//! The blocks that a message is made of.

use std::{collections::BTreeMap, fmt, ops::Deref};

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use super::{file::File, tool_call::ToolCall, vendor::VendorData};

/// One piece of a message's content.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "StoredBlock")]
#[non_exhaustive]
pub enum Block {
    /// Plain text.
    Text(Text),
    /// A picture.
    Image(Image),
    /// The model's request to run a tool.
    ToolCall(ToolCall),
    /// What the model thought before it answered.
    Reasoning(Reasoning),
    /// A block that only its vendor understands.
    Vendor(VendorData),
    /// A document, such as a PDF.
    File(File),
}

/// Format 1 has no block for a file, so one is stored as the block of a vendor with this name.
const FILE_VENDOR: &str = "stategraph.file";

impl Serialize for Block {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        const NAME: &str = "Block";
        match self {
            Self::Text(text) => serializer.serialize_newtype_variant(NAME, 0, "text", text),
            Self::Image(image) => serializer.serialize_newtype_variant(NAME, 1, "image", image),
            Self::ToolCall(call) => {
                serializer.serialize_newtype_variant(NAME, 2, "tool_call", call)
            }
            Self::Reasoning(reasoning) => {
                serializer.serialize_newtype_variant(NAME, 3, "reasoning", reasoning)
            }
            Self::Vendor(data) => serializer.serialize_newtype_variant(NAME, 4, "vendor", data),
            Self::File(file) => {
                let data = BTreeMap::from([(FILE_VENDOR, file)]);
                serializer.serialize_newtype_variant(NAME, 4, "vendor", &data)
            }
        }
    }
}

/// A [`Block`] as it is stored.
#[derive(Deserialize)]
#[serde(rename = "Block", rename_all = "snake_case")]
enum StoredBlock {
    Text(Text),
    Image(Image),
    ToolCall(ToolCall),
    Reasoning(Reasoning),
    Vendor(VendorData),
}

impl From<StoredBlock> for Block {
    fn from(stored: StoredBlock) -> Self {
        match stored {
            StoredBlock::Text(text) => Self::Text(text),
            StoredBlock::Image(image) => Self::Image(image),
            StoredBlock::ToolCall(call) => Self::ToolCall(call),
            StoredBlock::Reasoning(reasoning) => Self::Reasoning(reasoning),
            StoredBlock::Vendor(data) => Self::of_vendor(data),
        }
    }
}

impl Block {
    /// The block that is stored as the vendor block `data`.
    pub(super) fn of_vendor(data: VendorData) -> Self {
        match data.only(FILE_VENDOR).and_then(whole_file) {
            Some(file) => Self::File(file),
            None => Self::Vendor(data),
        }
    }
}

/// The file in `stored`, unless that has a field which a [`File`] would lose.
fn whole_file(stored: &Value) -> Option<File> {
    let file = File::deserialize(stored).ok()?;
    let count = |fields: &Value| fields.as_object().map(Map::len);
    let is_whole = count(stored) == Some(1 + usize::from(file.name().is_some()))
        && count(&stored["base64"]).is_none_or(|count| count == 2);
    is_whole.then_some(file)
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

blocks_from! {
    String => Text, &str => Text, Text => Text,
    Image => Image, File => File, ToolCall => ToolCall, Reasoning => Reasoning
}

/// The words of a [`Block::Text`], to which it dereferences.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Text(String);

impl Text {
    /// The words.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Adds to the end.
    pub fn push_str(&mut self, more: &str) {
        self.0.push_str(more);
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

/// A picture.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    #[serde(flatten)]
    source: MediaSource,
}

impl Image {
    /// A picture that the provider fetches.
    pub fn url(url: impl Into<String>) -> Self {
        Self {
            source: MediaSource::Url(url.into()),
        }
    }

    /// A picture whose bytes are sent with the message.
    pub fn base64(media_type: impl Into<String>, data: impl Into<String>) -> Self {
        Self {
            source: MediaSource::Base64 {
                media_type: media_type.into(),
                data: data.into(),
            },
        }
    }

    /// Where its bytes are.
    pub fn source(&self) -> &MediaSource {
        &self.source
    }
}

/// Where the bytes of an [`Image`] are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MediaSource {
    /// At an address that the provider fetches.
    Url(String),
    /// In the message itself.
    #[non_exhaustive]
    Base64 {
        /// Such as `image/png`.
        media_type: String,
        /// The file's bytes in standard Base64.
        data: String,
    },
}

/// What a model thought before it answered. The text may be withheld while its signature is
/// present.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reasoning {
    text: String,
    #[serde(default, skip_serializing_if = "VendorData::is_empty")]
    vendor: VendorData,
}

impl Reasoning {
    /// Reasoning with no vendor data.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            vendor: VendorData::default(),
        }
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

/// Writes a message's content: one text block as that text, and anything else as a list.
pub(super) fn serialize<S: Serializer>(blocks: &[Block], serializer: S) -> Result<S::Ok, S::Error> {
    match blocks {
        [Block::Text(text)] => serializer.serialize_str(text),
        blocks => blocks.serialize(serializer),
    }
}
