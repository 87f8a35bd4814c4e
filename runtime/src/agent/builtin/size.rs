//! How much of a conversation there is.

use std::borrow::Borrow;

use crate::{
    agent::transcript::whole_group_cut,
    message::{Block, File, FileSource, Message},
    model::ChatModel,
};

/// An amount of conversation.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Size {
    /// This many messages.
    Messages(usize),
    /// This many tokens.
    Tokens(u64),
    /// This part of the [input window](ChatModel::input_window) of the agent's model, above 0 and
    /// at most 1.
    Fraction(f64),
}

/// A [`Size`] for a known model.
#[derive(Clone, Copy)]
pub(super) enum Amount {
    Messages(usize),
    Tokens(u64),
}

impl Size {
    pub(super) fn for_model(self, model: &dyn ChatModel) -> Result<Amount, String> {
        match (self, model.input_window()) {
            (Self::Messages(0) | Self::Tokens(0), _) => {
                Err(format!("`{self:?}` is nothing; give at least 1"))
            }
            (Self::Messages(count), _) => Ok(Amount::Messages(count)),
            (Self::Tokens(count), _) => Ok(Amount::Tokens(count)),
            (Self::Fraction(part), Some(window)) if part > 0.0 && part <= 1.0 => {
                Ok(Amount::Tokens((window as f64 * part).ceil() as u64))
            }
            (Self::Fraction(_), Some(_)) => Err(format!("`{self:?}` is not above 0 and at most 1")),
            (Self::Fraction(_), None) => Err(format!(
                "`{self:?}` needs the model's input window; set it on the model, or use \
                 `Size::Tokens`"
            )),
        }
    }
}

impl Amount {
    /// The index at which the longest tail of `messages` that fits this amount begins. The tail has
    /// at least one message, and reaches back to the call of any result in it.
    pub(super) fn start_of_last(
        self,
        messages: &[impl Borrow<Message>],
        counter: &dyn TokenCounter,
    ) -> usize {
        let fitting = match self {
            Self::Messages(count) => count,
            Self::Tokens(mut budget) => {
                let mut count = 0;
                for message in messages.iter().rev() {
                    let tokens = counter.count(message.borrow());
                    if tokens > budget {
                        break;
                    }
                    budget -= tokens;
                    count += 1;
                }
                count
            }
        };
        whole_group_cut(messages, messages.len().saturating_sub(fitting.max(1)))
    }
}

/// Says how many tokens a message takes. A closure is one.
pub trait TokenCounter: Send + Sync + 'static {
    /// The tokens of `message`, with the framing that a provider adds.
    fn count(&self, message: &Message) -> u64;
}

impl<F: Fn(&Message) -> u64 + Send + Sync + 'static> TokenCounter for F {
    fn count(&self, message: &Message) -> u64 {
        self(message)
    }
}

/// The default [`TokenCounter`]: a token for every four characters, three for each message and 85
/// for each image.
///
/// A text file counts as its text. Any other takes a token for every 32 bytes and at least 1,500,
/// which is about a page of a PDF. So does a file whose bytes are elsewhere.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Estimate;

pub(super) const CHARACTERS_PER_TOKEN: u64 = 4;

impl TokenCounter for Estimate {
    fn count(&self, message: &Message) -> u64 {
        let length = |text: &str| text.chars().count() as u64;
        let mut characters =
            message.name().map_or(0, length) + message.tool_call_id().map_or(0, length);
        let mut media = 0;
        for block in message.blocks() {
            match block {
                Block::Text(text) => characters += length(text),
                Block::Reasoning(reasoning) => characters += length(reasoning.text()),
                Block::ToolCall(call) => {
                    characters += length(call.id()) + length(call.name()) + length(call.arguments())
                }
                Block::Image(_) => media += 85,
                Block::File(file) => media += file_tokens(file),
                Block::Vendor(_) => {}
            }
        }
        characters.div_ceil(CHARACTERS_PER_TOKEN) + 3 + media
    }
}

fn file_tokens(file: &File) -> u64 {
    const PAGE: u64 = 1_500;
    let FileSource::Base64 { data, .. } = file.source() else {
        return PAGE;
    };
    let bytes = data.len() as u64 * 3 / 4;
    if file.is_text() {
        return bytes.div_ceil(CHARACTERS_PER_TOKEN);
    }
    (bytes / 32).max(PAGE)
}
