//! The signature of Claude's thinking, which binds it to all that came before it.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::check::{list, parts, text};

/// The beta that lets a request say what becomes of thinking that no longer fits.
pub const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";

/// A signature that covers only the text, as those of earlier models do.
pub fn signature(thinking: &str) -> String {
    format!(
        "signed/{}+{}==",
        thinking.len(),
        thinking.bytes().map(u64::from).sum::<u64>()
    )
}

/// The signature of thinking that opens the reply to `body`.
pub fn bound_signature(thinking: &str, body: &Value) -> String {
    let (prefix, _) = read(body);
    format!("{}.{}", signature(thinking), prefix.digests().join("."))
}

/// Whether the block's text is what was signed.
pub fn is_genuine(block: &Value) -> bool {
    text(&block["signature"]).split('.').next() == Some(&signature(text(&block["thinking"])))
}

/// The path of each thinking block in `body` that was made after something else, and what differs.
pub fn unbound_blocks(body: &Value) -> Vec<(String, &'static str)> {
    read(body).1
}

/// All that comes before a block. Cache marks are no part of it.
struct Prefix {
    system: Vec<Value>,
    tools: Vec<Value>,
    /// The role and the content of each block but thinking.
    blocks: Vec<Value>,
    /// The signature of the latest thinking that still fits.
    thinking: Option<String>,
}

impl Prefix {
    fn digests(&self) -> [String; 4] {
        let parts = [
            json!(self.system),
            json!(self.tools),
            json!(self.blocks),
            json!(self.thinking),
        ];
        parts.map(|part| {
            let mut hasher = DefaultHasher::new();
            part.to_string().hash(&mut hasher);
            format!("{:x}", hasher.finish())
        })
    }

    fn difference(&self, signature: &str) -> Option<&'static str> {
        const DIFFERENCES: [&str; 4] = [
            "The `system` prompt differs from the one this block was created with.",
            "The `tools` list differs from the one this block was created with.",
            "The messages before this block differ from those it was created with.",
            "The `thinking` block that preceded this one when it was created is missing from this \
             request.",
        ];
        // Thinking may be left out from the front, but not from the middle.
        let compared = if self.thinking.is_some() { 4 } else { 3 };
        let signed = signature.split('.').skip(1).take(compared);
        let differing = signed
            .zip(self.digests())
            .position(|(then, now)| then != now);
        differing.map(|at| DIFFERENCES[at])
    }
}

fn unmarked(mut block: Value) -> Value {
    if let Some(fields) = block.as_object_mut() {
        fields.remove("cache_control");
    }
    if let Some(inner) = block.get_mut("content") {
        *inner = parts(inner).into_iter().map(unmarked).collect();
    }
    block
}

/// The prefix of the reply to `body`, and the blocks on the way that do not fit theirs.
fn read(body: &Value) -> (Prefix, Vec<(String, &'static str)>) {
    let mut prefix = Prefix {
        system: parts(&body["system"]).into_iter().map(unmarked).collect(),
        tools: parts(&body["tools"]).into_iter().map(unmarked).collect(),
        blocks: Vec::new(),
        thinking: None,
    };
    let mut unbound = Vec::new();
    for (turn_at, turn) in list(&body["messages"]).iter().enumerate() {
        for (at, block) in parts(&turn["content"]).into_iter().enumerate() {
            if block["type"] == "thinking" {
                let signature = text(&block["signature"]);
                match prefix.difference(signature) {
                    Some(why) => unbound.push((format!("messages.{turn_at}.content.{at}"), why)),
                    None => prefix.thinking = Some(signature.to_owned()),
                }
            } else if block["type"] != "redacted_thinking" {
                prefix.blocks.push(json!([turn["role"], unmarked(block)]));
            }
        }
    }
    (prefix, unbound)
}
