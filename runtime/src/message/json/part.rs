//! One part of the content, as LangChain, OpenAI and Anthropic write it.

use serde::Deserialize;
use serde_json::{Value, json};

use super::call;
use crate::message::{
    Block, File, FileSource, Image, MediaSource, Reasoning, VendorData, data_url,
    vendor::UNKNOWN_PART,
};

/// The vendor name of the client for Claude.
const ANTHROPIC: &str = "anthropic";

/// JSON pointers to where the various forms have one piece of a block.
type Places = &'static [&'static str];

const TEXT: Places = &["/text", "/refusal", "/source/data"];
const THOUGHT: Places = &["/reasoning", "/thinking"];
const SIGNATURE: Places = &["/signature", "/extras/signature"];
const REDACTED: Places = &["/data", "/value/data"];
const URL: Places = &["/url", "/source/url", "/file_url"];
const IMAGE_URL: Places = &["/image_url/url", "/image_url"];
const FILE_DATA: Places = &["/file/file_data", "/file_data"];
const BASE64: Places = &["/base64", "/data", "/source/data"];
const MEDIA_TYPE: Places = &["/mime_type", "/mimeType", "/source/media_type"];
const FILE_ID: Places = &["/file_id", "/fileId", "/file/file_id", "/source/file_id"];
const FILE_NAME: Places = &[
    "/extras/filename",
    "/filename",
    "/file/filename",
    "/metadata/filename",
    "/title",
];

fn text_at(part: &Value, places: Places) -> Option<&str> {
    places
        .iter()
        .find_map(|place| part.pointer(place)?.as_str())
}

/// The block for `part`. Other providers sign their reasoning in the same fields as Claude, so
/// `by_claude` says whose a signature is.
pub(super) fn read(part: &Value, by_claude: bool) -> Block {
    known(part, by_claude).unwrap_or_else(|| vendor_block(UNKNOWN_PART, part.clone()))
}

/// The part that `block` holds because we have no block for it.
pub(super) fn unknown(block: &Block) -> Option<&Value> {
    match block {
        Block::Vendor(data) => data.only(UNKNOWN_PART),
        _ => None,
    }
}

fn vendor_block(vendor: &str, part: Value) -> Block {
    let mut data = VendorData::default();
    data.insert(vendor, part);
    Block::Vendor(data)
}

fn known(part: &Value, by_claude: bool) -> Option<Block> {
    let text = || text_at(part, TEXT).map(Block::from);
    let Some(kind) = part["type"].as_str() else {
        return part["text"].as_str().map(Block::from);
    };
    match kind {
        "text" | "input_text" | "output_text" | "refusal" => text(),
        "reasoning" | "thinking" => reasoning(part, by_claude).map(Block::from),
        "image" | "image_url" | "input_image" => image(part).map(Block::from),
        "file" | "input_file" | "document" | "text-plain" => {
            let is_text = part["text"].is_string() || part["source"]["type"] == "text";
            if is_text {
                return text();
            }
            file(part).map(Block::from)
        }
        "redacted_thinking" => redacted(part),
        "non_standard" if part["value"]["type"] == "redacted_thinking" => redacted(part),
        "non_standard" => Block::deserialize(&part["value"]["stategraph"]).ok(),
        _ => None,
    }
}

fn reasoning(part: &Value, by_claude: bool) -> Option<Reasoning> {
    let signature = text_at(part, SIGNATURE).filter(|_| by_claude);
    // Claude may withhold the text, and still wants the signature back.
    let text = text_at(part, THOUGHT).or(signature.map(|_| ""))?;
    let mut reasoning = Reasoning::new(text);
    if let Some(signature) = signature {
        reasoning = reasoning.with_vendor(ANTHROPIC, json!({ "signature": signature }));
    }
    let vendors = part["extras"]["stategraph"].as_object();
    for (vendor, data) in vendors.into_iter().flatten() {
        reasoning = reasoning.with_vendor(vendor, data.clone());
    }
    Some(reasoning)
}

/// Claude wants this back just as it wants a signature.
fn redacted(part: &Value) -> Option<Block> {
    let block = json!({ "type": "redacted_thinking", "data": text_at(part, REDACTED)? });
    Some(vendor_block(ANTHROPIC, block))
}

fn image(part: &Value) -> Option<Image> {
    if let Some((media_type, data)) = inline(part, IMAGE_URL) {
        return Some(Image::base64(media_type, data));
    }
    let url = text_at(part, IMAGE_URL).or(text_at(part, URL));
    url.map(Image::url)
}

fn file(part: &Value) -> Option<File> {
    let file = if let Some((media_type, data)) = inline(part, FILE_DATA) {
        File::base64(media_type, data)
    } else if let Some(url) = text_at(part, URL) {
        File::url(url)
    } else if part["source_type"] == "id" {
        File::uploaded(part["id"].as_str()?)
    } else {
        File::uploaded(text_at(part, FILE_ID)?)
    };
    Some(match text_at(part, FILE_NAME) {
        Some(name) => file.with_name(name),
        None => file,
    })
}

/// The media type and the Base64, from two fields or from a data URL at one of `url_places`.
fn inline(part: &Value, url_places: Places) -> Option<(&str, &str)> {
    match text_at(part, url_places) {
        Some(url) => data_url::split(url),
        None => text_at(part, MEDIA_TYPE).zip(text_at(part, BASE64)),
    }
}

fn signature(reasoning: &Reasoning) -> Option<&str> {
    reasoning.vendor().get(ANTHROPIC)?["signature"].as_str()
}

/// The pieces of `block`, each with the places where a part may have it.
pub(super) fn pieces(block: &Block) -> Vec<(Places, Value)> {
    let inline = |url_places, media_type: &str, data: &str| {
        vec![
            (url_places, data_url::join(media_type, data).into()),
            (MEDIA_TYPE, media_type.into()),
            (BASE64, data.into()),
        ]
    };
    match block {
        Block::Text(text) => vec![(TEXT, json!(text))],
        Block::Reasoning(reasoning) => vec![
            (THOUGHT, reasoning.text().into()),
            (SIGNATURE, signature(reasoning).into()),
        ],
        Block::Image(image) => match image.source() {
            MediaSource::Url(url) => vec![(URL, json!(url)), (IMAGE_URL, json!(url))],
            MediaSource::Base64 { media_type, data } => inline(IMAGE_URL, media_type, data),
        },
        Block::File(file) => {
            let mut pieces = match file.source() {
                FileSource::Url(url) => vec![(URL, json!(url))],
                FileSource::Base64 { media_type, data } => inline(FILE_DATA, media_type, data),
                FileSource::Uploaded(id) => vec![(FILE_ID, json!(id))],
            };
            pieces.push((FILE_NAME, file.name().into()));
            pieces
        }
        Block::ToolCall(call) => {
            let args = call::args(call).unwrap_or_else(|| call.arguments().into());
            vec![
                (&["/id", "/call_id"], call.id().into()),
                (&["/name"], call.name().into()),
                (&["/args", "/input"], args),
                (&["/arguments"], call.arguments().into()),
            ]
        }
        Block::Vendor(data) => {
            let redacted = data.get(ANTHROPIC).map(|block| block["data"].clone());
            vec![(REDACTED, redacted.into())]
        }
    }
}

/// A part that [`read`] turns into `block` again: a standard one where there is one, and otherwise
/// the block in our own form.
pub(super) fn langchain(block: &Block) -> Value {
    let usual = match block {
        Block::Text(text) => return json!({ "type": "text", "text": text }),
        Block::Image(image) => Some(match image.source() {
            MediaSource::Url(url) => json!({ "type": "image", "url": url }),
            MediaSource::Base64 { media_type, data } => {
                json!({ "type": "image", "base64": data, "mime_type": media_type })
            }
        }),
        Block::File(file) => Some(langchain_file(file)),
        Block::Reasoning(reasoning) => Some(langchain_reasoning(reasoning)),
        Block::Vendor(data) => data.get(UNKNOWN_PART).or(data.get(ANTHROPIC)).cloned(),
        Block::ToolCall(_) => None,
    };
    usual
        .filter(|part| part.is_object() && read(part, true) == *block)
        .unwrap_or_else(|| json!({ "type": "non_standard", "value": { "stategraph": block } }))
}

fn langchain_file(file: &File) -> Value {
    let mut part = match file.source() {
        FileSource::Url(url) => json!({ "type": "file", "url": url }),
        FileSource::Base64 { media_type, data } => {
            json!({ "type": "file", "base64": data, "mime_type": media_type })
        }
        FileSource::Uploaded(id) => json!({ "type": "file", "file_id": id }),
    };
    if let Some(name) = file.name() {
        part["extras"] = json!({ "filename": name });
    }
    part
}

fn langchain_reasoning(ours: &Reasoning) -> Value {
    let text = ours.text();
    // LangChain sends a signature back to Claude from this form whatever else the message says.
    let mut part = match signature(ours) {
        Some(signature) => json!({ "type": "thinking", "thinking": text, "signature": signature }),
        None => json!({ "type": "reasoning", "reasoning": text }),
    };
    if reasoning(&part, true).as_ref() != Some(ours) {
        part["extras"] = json!({ "stategraph": ours.vendor() });
    }
    part
}

/// The part for `block` in a message to Chat Completions, if that has one.
pub(super) fn openai(block: &Block) -> Option<Value> {
    match block {
        Block::Text(text) => Some(json!({ "type": "text", "text": text })),
        Block::Image(image) => {
            let url = data_url::of_image(image);
            Some(json!({ "type": "image_url", "image_url": { "url": url } }))
        }
        Block::File(file) => {
            let mut fields = match file.source() {
                FileSource::Url(_) => return None,
                FileSource::Base64 { media_type, data } => {
                    json!({ "file_data": data_url::join(media_type, data) })
                }
                FileSource::Uploaded(id) => json!({ "file_id": id }),
            };
            if let Some(name) = file.name() {
                fields["filename"] = name.into();
            }
            Some(json!({ "type": "file", "file": fields }))
        }
        Block::Vendor(_) => {
            let part = unknown(block)?;
            let is_openai = part["input_audio"].is_object() || part["file"].is_object();
            is_openai.then(|| part.clone())
        }
        Block::ToolCall(_) | Block::Reasoning(_) => None,
    }
}

/// The text, if `parts` are one text part that has nothing else.
pub(super) fn lone_text(parts: &[Value]) -> Option<&str> {
    match parts {
        [part] if part["type"] == "text" && part.as_object()?.len() == 2 => part["text"].as_str(),
        _ => None,
    }
}
