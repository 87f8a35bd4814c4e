//! Chat messages, and the `add_messages` reducer that keeps a list of them.
//!
//! ```
//! use stategraph::prelude::*;
//!
//! let mut chat = MessagesState::default();
//! let turn = [Message::user("Hi"), Message::assistant("Helo").with_id("reply")];
//! chat.apply(MessagesState::update().messages(turn))?;
//!
//! // A message with the same id replaces the earlier one.
//! chat.apply(MessagesState::update().messages(Message::assistant("Hello").with_id("reply")))?;
//! assert_eq!((chat.messages.len(), &*chat.last_text()), (2, "Hello"));
//! # Ok::<(), stategraph::Error>(())
//! ```

mod chunk;
mod content;
pub(crate) mod data_url;
mod file;
mod json;
mod op;
pub(crate) mod reducer;
pub(crate) mod reply;
mod state;
mod tool_call;
mod usage;
pub(crate) mod vendor;

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(crate) use self::reply::FinishReason;
pub use self::{
    chunk::{Delta, MessageChunk},
    content::{Block, Image, MediaSource, Reasoning, Text},
    file::{File, FileSource},
    json::{JsonError, OpenAiJson},
    op::{IntoMessageOps, MessageOp},
    state::{HasMessages, MessagesState, MessagesStateUpdate},
    tool_call::ToolCall,
    usage::Usage,
    vendor::VendorData,
};

/// The metadata key of [`Message::source`]. It is LangChain's, so that a web page written for
/// LangChain's messages also recognizes this crate's summaries.
const SOURCE: &str = "lc_source";

/// The metadata key of [`Message::with_cache_breakpoint`].
const CACHE_BREAKPOINT: &str = "stategraph.cache_breakpoint";

/// Who a message is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// Instructions for the model.
    System,
    /// The person.
    User,
    /// The model.
    Assistant,
    /// The result of a tool call.
    Tool,
}

/// Its stored name, such as `assistant`.
impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::System => "system",
            Self::User => "user",
            Self::Assistant => "assistant",
            Self::Tool => "tool",
        })
    }
}

/// One message of a conversation: a role and ordered blocks of content.
///
/// ```
/// use stategraph::message::{Image, Message};
///
/// let image = Image::url("https://example.com/cat.png");
/// let message = Message::user("What is this?").with_block(image);
/// assert_eq!(message.text(), "What is this?");
/// assert_eq!(message.to_string(), "user: What is this? [image]");
/// ```
///
/// It serializes in this crate's own form, and deserializes from all that
/// [`from_json`](Self::from_json) reads.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Message {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    role: Role,
    #[serde(serialize_with = "content::serialize")]
    content: Vec<Block>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<Box<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Box<str>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_error: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Box<Usage>>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    metadata: Map<String, Value>,
    #[serde(skip_serializing_if = "VendorData::is_empty")]
    vendor: VendorData,
}

impl Message {
    /// A message with no content yet.
    pub fn new(role: Role) -> Self {
        Self {
            id: None,
            role,
            content: Vec::new(),
            name: None,
            tool_call_id: None,
            is_error: false,
            usage: None,
            metadata: Map::new(),
            vendor: VendorData::default(),
        }
    }

    fn of_text(role: Role, text: String) -> Self {
        Self {
            content: vec![text.into()],
            ..Self::new(role)
        }
    }

    /// Instructions for the model.
    pub fn system(text: impl Into<String>) -> Self {
        Self::of_text(Role::System, text.into())
    }

    /// What the person said.
    pub fn user(text: impl Into<String>) -> Self {
        Self::of_text(Role::User, text.into())
    }

    /// What the model said.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::of_text(Role::Assistant, text.into())
    }

    /// The result of the tool call with the id `call_id`.
    pub fn tool(call_id: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            tool_call_id: Some(call_id.into().into()),
            ..Self::of_text(Role::Tool, text.into())
        }
    }

    /// The failure of the tool call with the id `call_id`.
    pub fn tool_error(call_id: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            is_error: true,
            ..Self::tool(call_id, text)
        }
    }

    /// Sets the id. `add_messages` replaces an earlier message that has the same id, and gives a
    /// random id to a message whose id is missing or empty.
    #[must_use]
    pub fn with_id(mut self, id: impl Into<String>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// Changes who the message is from, as when one model's reply is another's input. The message
    /// keeps its id, so a stream that has delivered its chunks does not deliver it again.
    #[must_use]
    pub fn with_role(mut self, role: Role) -> Self {
        self.role = role;
        self
    }

    pub(crate) fn with_tool_call_id(mut self, call_id: &str) -> Self {
        self.tool_call_id = Some(call_id.into());
        self
    }

    /// Names the speaker or the tool.
    #[must_use]
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into().into());
        self
    }

    /// Adds text, an [`Image`], a [`File`], a [`ToolCall`] or [`Reasoning`] after the others.
    #[must_use]
    pub fn with_block(mut self, block: impl Into<Block>) -> Self {
        self.content.push(block.into());
        self
    }

    /// Replaces all the content.
    #[must_use]
    pub fn with_blocks(mut self, blocks: impl IntoIterator<Item = Block>) -> Self {
        self.content = blocks.into_iter().collect();
        self
    }

    /// Records what the message cost.
    #[must_use]
    pub fn with_usage(mut self, usage: Usage) -> Self {
        self.usage = Some(Box::new(usage));
        self
    }

    /// Marks a user message as written by a program, which `source` names. An agent's limits and
    /// summaries then do not take it for the user's. It is the metadata `lc_source`.
    #[must_use]
    pub fn with_source(self, source: impl Into<String>) -> Self {
        self.with_metadata(SOURCE, source.into())
    }

    /// Asks the provider to cache the request up to and including this message.
    ///
    /// The client `Anthropic` sends this, and so does `OpenAiResponses` from gpt-5.6 on. Claude
    /// takes four breakpoints, of which `prompt_caching` uses one. If there are more, the latest
    /// are sent.
    #[must_use]
    pub fn with_cache_breakpoint(self) -> Self {
        self.with_metadata(CACHE_BREAKPOINT, true)
    }

    /// Attaches data of your own, which is stored and never sent to a model. `lc_source` and the
    /// keys that start with `stategraph.` are this crate's.
    #[must_use]
    pub fn with_metadata(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }

    /// Attaches data that `vendor` wants back unchanged.
    #[must_use]
    pub fn with_vendor(mut self, vendor: impl Into<String>, data: impl Into<Value>) -> Self {
        self.vendor.insert(vendor, data);
        self
    }

    /// The id. Every message that was written to an `add_messages` field has one.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// Who the message is from.
    pub fn role(&self) -> Role {
        self.role
    }

    /// The speaker's or the tool's name.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The content, in order.
    pub fn blocks(&self) -> &[Block] {
        &self.content
    }

    /// The content, to change in place.
    pub fn blocks_mut(&mut self) -> &mut Vec<Block> {
        &mut self.content
    }

    /// The text blocks, joined.
    pub fn text(&self) -> Cow<'_, str> {
        let mut texts = self.content.iter().filter_map(|block| match block {
            Block::Text(text) => Some(text.as_str()),
            _ => None,
        });
        let first = Cow::Borrowed(texts.next().unwrap_or_default());
        texts.fold(first, |joined, text| joined + text)
    }

    /// The tools that the model asks for, in order.
    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.content.iter().filter_map(|block| match block {
            Block::ToolCall(call) => Some(call),
            _ => None,
        })
    }

    /// The call that a tool message answers.
    pub fn tool_call_id(&self) -> Option<&str> {
        self.tool_call_id.as_deref()
    }

    /// Whether a tool message reports a failure.
    pub fn is_error(&self) -> bool {
        self.is_error
    }

    /// What the message cost, if the model said.
    pub fn usage(&self) -> Option<&Usage> {
        self.usage.as_deref()
    }

    /// The program that wrote this in the user's place, from [`with_source`](Self::with_source).
    pub fn source(&self) -> Option<&str> {
        self.metadata.get(SOURCE)?.as_str()
    }

    /// Whether it is marked [`with_cache_breakpoint`](Self::with_cache_breakpoint).
    pub fn is_cache_breakpoint(&self) -> bool {
        self.metadata.contains_key(CACHE_BREAKPOINT)
    }

    /// The data that is stored with the message and never sent to a model.
    pub fn metadata(&self) -> &Map<String, Value> {
        &self.metadata
    }

    /// That data, to change in place.
    pub fn metadata_mut(&mut self) -> &mut Map<String, Value> {
        &mut self.metadata
    }

    /// The data that vendors want back unchanged.
    pub fn vendor(&self) -> &VendorData {
        &self.vendor
    }
}

/// For a log or a terminal, as in `assistant (bob): One moment. add({"a":2,"b":3})`. Reasoning is
/// left out.
impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => write!(f, "{} ({name}):", self.role)?,
            None => write!(f, "{}:", self.role)?,
        }
        for block in &self.content {
            match block {
                Block::Text(text) => write!(f, " {text}")?,
                Block::Image(_) => f.write_str(" [image]")?,
                Block::File(file) => write!(f, " [{}]", file.name().unwrap_or("file"))?,
                Block::ToolCall(call) => write!(f, " {}({})", call.name(), call.arguments())?,
                Block::Reasoning(_) | Block::Vendor(_) => {}
            }
        }
        Ok(())
    }
}
