//! Reads a message in any form.

use serde::{Deserialize, Deserializer, de};
use serde_json::{Map, Value, json};

use super::{
    blocks::{Context, take_calls},
    error::JsonError,
    facts,
    fields::{Content, Fields},
    kept::{EXTRA, Kept, OPENAI_ROLE, PARTS},
    note::{NOTE, Note},
    sieve::Sifted,
};
use crate::message::{Message, Role};

impl Message {
    /// Reads a message in this crate's form, in that of OpenAI's Chat Completions, or in any of
    /// LangChain's. `Deserialize` does the same.
    ///
    /// Nothing is dropped. Unknown fields are kept in the metadata under `stategraph.extra` and
    /// `stategraph.parts`, and an unknown part as a block of the vendor `stategraph.part`.
    ///
    /// ```
    /// use serde_json::json;
    /// use stategraph::message::Message;
    ///
    /// let message = Message::from_json(&json!({"type": "human", "content": "Hi"}))?;
    /// assert_eq!(message, Message::user("Hi"));
    /// # Ok::<(), stategraph::message::JsonError>(())
    /// ```
    ///
    /// # Errors
    /// If it has no role that a message can have, or a field of a message has the wrong shape.
    pub fn from_json(json: &Value) -> Result<Self, JsonError> {
        read(sift(json)?)
    }
}

impl<'de> Deserialize<'de> for Message {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        read(Sifted::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

fn sift(json: &Value) -> Result<Sifted<Fields>, JsonError> {
    let mut field = None;
    Sifted::read(json, &mut field).map_err(|error| JsonError::Malformed {
        field,
        reason: error.to_string(),
    })
}

fn read(mut sifted: Sifted<Fields>) -> Result<Message, JsonError> {
    if sifted.known.role.is_none() {
        sifted = unwrap(sifted)?;
    }
    let (fields, mut rest) = (sifted.known, sifted.rest);
    let role = match &fields.role {
        Some(role) => &*role.0,
        None => {
            let kind = rest.get("type").and_then(Value::as_str);
            kind.ok_or(JsonError::NoRole)?
        }
    };
    let id = match fields.id {
        None => None,
        Some(Value::String(id)) => Some(id),
        Some(other) => return Err(JsonError::in_field("id", format!("{other} is not text"))),
    };
    let mut message = Message {
        id,
        role: role_named(role).ok_or_else(|| JsonError::UnknownRole(role.to_owned()))?,
        content: Vec::new(),
        name: fields.name,
        tool_call_id: fields.tool_call_id,
        is_error: fields.is_error,
        usage: None,
        metadata: fields.metadata.unwrap_or_default(),
        vendor: fields.vendor,
    };
    if role == "developer" {
        message = message.with_metadata(OPENAI_ROLE, role);
    }
    if let Some(usage) = fields.usage {
        message.usage = Some(usage.known);
        if !usage.rest.is_empty() {
            rest.insert("usage".to_owned(), usage.rest.into());
        }
    }
    match fields.content {
        Content::Text(text) if rest.is_empty() => message.content = vec![text.into()],
        Content::Blocks(blocks) if rest.is_empty() => message.content = blocks,
        content => import(&mut message, content, rest, fields.role.is_none())?,
    }
    Ok(message)
}

fn role_named(name: &str) -> Option<Role> {
    Some(match name {
        "user" | "human" | "HumanMessageChunk" => Role::User,
        "assistant" | "ai" | "AIMessageChunk" => Role::Assistant,
        "tool" | "ToolMessageChunk" => Role::Tool,
        "system" | "developer" | "SystemMessageChunk" => Role::System,
        _ => return None,
    })
}

/// LangChain's `type` for a role.
pub(super) fn type_of(role: Role) -> &'static str {
    match role {
        Role::System => "system",
        Role::User => "human",
        Role::Assistant => "ai",
        Role::Tool => "tool",
    }
}

/// The message inside the envelope of LangChain's `messages_to_dict` or `dumpd`, if this is one.
fn unwrap(mut outer: Sifted<Fields>) -> Result<Sifted<Fields>, JsonError> {
    let is_constructor = outer.rest.get("type") == Some(&json!("constructor"));
    let key = if is_constructor { "kwargs" } else { "data" };
    let is_envelope = outer.rest.get(key).is_some_and(Value::is_object)
        && matches!(outer.known.content, Content::Absent);
    if !is_envelope {
        return Ok(outer);
    }
    let mut inner = sift(&outer.rest.remove(key).unwrap_or_default())?;
    let mut kind = outer.rest.remove("type").unwrap_or_default();
    if is_constructor {
        outer.rest.remove("lc");
        let path = outer.known.id.take().unwrap_or_default();
        let class = path.as_array().and_then(|path| path.last()?.as_str());
        let class = class.unwrap_or_default();
        let role = class.strip_suffix("Message").map(str::to_ascii_lowercase);
        kind = role.unwrap_or_else(|| class.to_owned()).into();
    }
    let stray = outer.rest.keys().next().map(String::as_str);
    if let Some(stray) = stray.or(outer.known.any_field()) {
        let reason = format!("`{stray}` stands beside it; move that inside");
        return Err(JsonError::in_field(key, reason));
    }
    inner.rest.entry("type").or_insert(kind);
    Ok(inner)
}

/// Gives `message` its content and the fields in `rest`, which are not in our own form.
fn import(
    message: &mut Message,
    content: Content,
    mut rest: Map<String, Value>,
    is_langchain: bool,
) -> Result<(), JsonError> {
    // Python writes null for each field that is not set.
    rest.retain(|_, value| !value.is_null());
    take_if(&mut rest, "type", |kind| kind == type_of(message.role));
    let mut note = take_kwargs(message, &mut rest)?;

    let is_reply = message.role == Role::Assistant;
    let mut context = Context {
        is_langchain,
        is_reply,
        by_claude: rest
            .get("response_metadata")
            .is_none_or(facts::may_be_claude),
        listed: None,
    };
    if is_reply {
        context.listed = take_calls(&mut rest, &message.metadata, &mut note);
    }
    let kept: Vec<Kept>;
    (message.content, kept) = context.read(content)?.into_iter().unzip();
    if !kept.iter().all(Kept::is_empty) {
        message.metadata.insert(PARTS.to_owned(), json!(kept));
    }

    take_facts(message, &mut rest);
    note.restore(message);
    if !rest.is_empty() {
        match message.metadata.entry(EXTRA).or_insert(Value::Null) {
            Value::Object(earlier) => earlier.extend(rest),
            extra => *extra = rest.into(),
        }
    }
    Ok(())
}

/// Moves `additional_kwargs` into the metadata, and returns our note in them.
fn take_kwargs(message: &mut Message, rest: &mut Map<String, Value>) -> Result<Note, JsonError> {
    let fits = |kwargs: &Value| {
        let clashes = |key| message.metadata.contains_key(key);
        kwargs
            .as_object()
            .is_some_and(|kwargs| !kwargs.keys().map(String::as_str).any(clashes))
    };
    let Some(Value::Object(mut kwargs)) = take_if(rest, "additional_kwargs", fits) else {
        return Ok(Note::default());
    };
    let note = kwargs.remove(NOTE).map(Note::deserialize).transpose();
    let note = note.map_err(|error| JsonError::in_field(NOTE, error))?;
    message.metadata.extend(kwargs);
    Ok(note.unwrap_or_default())
}

/// Reads how a reply or a tool call ended. A field that says more than the message can stays in
/// `rest` as a whole.
fn take_facts(message: &mut Message, rest: &mut Map<String, Value>) {
    if let Some(response) = rest.get("response_metadata") {
        for (key, fact) in facts::read_response(response) {
            message.metadata.entry(key).or_insert(fact);
        }
        let written = facts::write_response(message);
        take_if(rest, "response_metadata", |response| *response == written);
    }
    if message.usage.is_none()
        && let Some(usage) = rest.get("usage_metadata").and_then(facts::read_usage)
    {
        message.usage = Some(Box::new(usage));
        let written = facts::write_usage(&usage);
        take_if(rest, "usage_metadata", |usage| *usage == written);
    }
    if message.role == Role::Tool {
        take_if(rest, "status", |status| status == "success");
        message.is_error |= take_if(rest, "status", |status| status == "error").is_some();
    }
}

fn take_if(
    fields: &mut Map<String, Value>,
    key: &str,
    is_wanted: impl FnOnce(&Value) -> bool,
) -> Option<Value> {
    fields.get(key).filter(|value| is_wanted(value))?;
    fields.remove(key)
}
