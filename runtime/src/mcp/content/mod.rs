//! A server's result as blocks that any model accepts.

mod attachment;
mod structured;

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

use self::attachment::Attachment;
use super::options::AttachmentLimits;
use crate::{
    agent::ToolOutput,
    message::{Block, HasMessages},
};

/// One piece of a result's content.
enum Part {
    Text(String),
    Link(String),
    Attachment(Attachment),
    Unknown,
}

/// The output of `tool`. Without `limits` it is meant for a program, and its images and PDFs are
/// passed on unchecked.
pub(super) fn output<S: HasMessages>(
    tool: &str,
    result: CallToolResult,
    limits: Option<AttachmentLimits>,
) -> ToolOutput<S> {
    let mut parts: Vec<_> = result.content.into_iter().map(part).collect();
    if let Some(value) = result.structured_content {
        add_structured(&mut parts, value);
    }
    let mut blocks = Vec::new();
    // Neighbouring texts become one block, a line for each.
    for part in parts {
        match (blocks.last_mut(), block(tool, part, limits)) {
            (Some(Block::Text(earlier)), Block::Text(text)) => {
                earlier.push_str(&format!("\n{text}"))
            }
            (_, block) => blocks.push(block),
        }
    }
    if result.is_error != Some(true) {
        return ToolOutput::from_blocks(blocks);
    }
    let mut output = ToolOutput::error("");
    *output.blocks_mut() = blocks;
    output
}

fn part(content: ContentBlock) -> Part {
    let attachment = |media_type, base64, uri| {
        Part::Attachment(Attachment {
            media_type,
            base64,
            uri,
        })
    };
    match content {
        ContentBlock::Text(content) => Part::Text(content.text),
        ContentBlock::Image(image) => attachment(image.mime_type, image.data, None),
        ContentBlock::Audio(audio) => attachment(audio.mime_type, audio.data, None),
        ContentBlock::ResourceLink(link) => Part::Link(format!("[{}]({})", link.name, link.uri)),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => Part::Text(text),
            ResourceContents::BlobResourceContents {
                mime_type,
                blob,
                uri,
                ..
            } => attachment(mime_type.unwrap_or("binary".into()), blob, Some(uri)),
            _ => Part::Unknown,
        },
        _ => Part::Unknown,
    }
}

/// Adds the JSON of `value`, unless the texts say the same.
fn add_structured(parts: &mut Vec<Part>, mut value: Value) {
    let mut texts = Vec::new();
    let mut attached = Vec::new();
    for part in parts.iter() {
        match part {
            Part::Text(text) => texts.push(text.as_str()),
            Part::Attachment(attachment) => attached.push(attachment.base64.as_str()),
            Part::Link(_) | Part::Unknown => {}
        }
    }
    if structured::is_repeated(&value, &texts) {
        return;
    }
    structured::remove_attached(&mut value, &attached);
    // It follows the text that introduces it, or else stands in for that text.
    let place = if texts.is_empty() { 0 } else { parts.len() };
    parts.insert(place, Part::Text(value.to_string()));
}

fn block(tool: &str, part: Part, limits: Option<AttachmentLimits>) -> Block {
    let note = match part {
        Part::Text(text) | Part::Link(text) => return text.into(),
        Part::Attachment(attachment) => match attachment.into_block(limits) {
            Ok(block) => return block,
            Err(note) => note,
        },
        Part::Unknown => "unknown content left out".into(),
    };
    tracing::warn!(target: "stategraph", "in a result of the MCP tool `{tool}`: {note}");
    format!("[{note}]").into()
}
