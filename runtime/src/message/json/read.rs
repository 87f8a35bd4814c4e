//! Reads a message in any form.

use std::mem;

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed},
};
use serde_json::{Map, Value, json};

use super::{
    blocks::{Context, take_calls},
    content::Content,
    error::JsonError,
    facts,
    fields::Fields,
    kept::{EXTRA, Kept, OPENAI_ROLE, PARTS},
    note::{Annotations, NOTE},
};
use crate::message::{Message, Role};

impl Message {
    /// Reads a message in this crate's form, in that of OpenAI's Chat Completions (from a request
    /// or a reply), or in any of LangChain's: `model_dump()`, `messages_to_dict` and `dumpd`, with
    /// standard content blocks or those of OpenAI and Anthropic. `Deserialize` does the same.
    ///
    /// Nothing is dropped, and a field that is null counts as absent.
    ///
    /// - The role `developer` becomes `System`, with the metadata `__openai_role__` as in
    ///   LangChain.
    /// - `tool_calls` become calls. If the content has calls too, the list decides: a call that the
    ///   list lacks is kept as an unknown part, with a warning.
    /// - `invalid_tool_calls` become calls that cannot run. If the arguments of such a call would
    ///   parse, it is marked as cut off.
    /// - `status` gives `is_error()`, and `usage_metadata` gives `usage()`. `response_metadata`
    ///   gives `finish_reason()`, `model()` and `response_id()`.
    /// - `additional_kwargs` become the metadata.
    /// - Claude's thinking, signed or redacted, becomes blocks that the `Anthropic` client sends
    ///   back.
    /// - An unknown part, such as audio or a picture by its file id, becomes a block of the vendor
    ///   `stategraph.part`, which no client sends.
    /// - A known part's other fields, such as `detail` or `annotations`, go into the metadata
    ///   `stategraph.parts`, which has an entry for each block.
    /// - Any other field, such as `artifact`, `refusal` or `reasoning_content`, goes into the
    ///   metadata `stategraph.extra`. That also keeps a `response_metadata` or `usage_metadata`
    ///   which says more than the methods above.
    ///
    /// Under `#[serde(flatten)]`, serde shows a message only the fields of this crate's form and
    /// its calls, and leaves the other fields to its neighbours.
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
        let mut fields = read_fields(json)?;
        complete(&mut fields)?;
        Ok(fields.message)
    }
}

impl<'de> Deserialize<'de> for Message {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut fields = Fields::new();
        fields.deserialize(deserializer)?;
        complete(&mut fields).map_err(de::Error::custom)?;
        Ok(fields.message)
    }
}

fn read_fields(json: &Value) -> Result<Fields, JsonError> {
    let mut fields = Fields::new();
    match fields.deserialize(json) {
        Ok(()) => Ok(fields),
        Err(error) => Err(JsonError::Malformed {
            field: fields.current,
            reason: error.to_string(),
        }),
    }
}

/// Moves all the other `fields` into their message.
fn complete(fields: &mut Fields) -> Result<(), JsonError> {
    if fields.role.is_none() {
        open_envelope(fields)?;
    }
    let kind = || fields.other("type")?.as_str();
    let name = fields
        .role
        .as_deref()
        .or_else(kind)
        .ok_or(JsonError::NoRole)?;
    let role = role_named(name).ok_or_else(|| JsonError::UnknownRole(name.to_owned()))?;
    // All sorts of JSON have a `type`, and an untagged enum must not take them for messages.
    if fields.role.is_none() && !fields.names().any(|name| name == "content") {
        return Err(JsonError::in_field("content", "it is missing"));
    }
    if name == "developer" {
        fields
            .message
            .metadata
            .insert(OPENAI_ROLE.to_owned(), "developer".into());
    }
    let message = &mut fields.message;
    message.role = role;
    match mem::replace(&mut fields.content, Content::Absent) {
        Content::Text(text) if fields.rest.is_empty() => message.content = vec![text.into()],
        Content::Blocks(blocks) if fields.rest.is_empty() => message.content = blocks,
        content => {
            let rest = fields.rest.drain(..).collect();
            import(message, content, rest, fields.role.is_none())?;
        }
    }
    Ok(())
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

/// If `fields` are an envelope of LangChain's `messages_to_dict` or `dumpd`, replaces them with
/// those inside.
fn open_envelope(fields: &mut Fields) -> Result<(), JsonError> {
    let Some(kind) = fields.other("type").and_then(Value::as_str) else {
        return Ok(());
    };
    let (key, own_keys, kind): (_, &[&str], _) = match kind {
        "constructor" => (
            "kwargs",
            &["lc", "id", "type"],
            class_type(fields.other("id")),
        ),
        _ => ("data", &["type"], kind.to_owned()),
    };
    let has_content = !matches!(fields.content, Content::Absent);
    let Some(body) = fields
        .other(key)
        .filter(|body| body.is_object() && !has_content)
    else {
        return Ok(());
    };
    let is_stray = |name: &&str| *name != key && !own_keys.contains(name);
    if let Some(stray) = fields.names().find(is_stray) {
        let reason = format!("`{stray}` stands beside it; move that inside");
        return Err(JsonError::in_field(key, reason));
    }
    *fields = read_fields(body)?;
    if fields.other("type").is_none() {
        fields.rest.push(("type".to_owned(), kind.into()));
    }
    Ok(())
}

/// The `type` of the class at a `path` such as `["langchain_core", "messages", "AIMessage"]`.
fn class_type(path: Option<&Value>) -> String {
    let class = path.and_then(|path| path.as_array()?.last()?.as_str());
    let class = class.unwrap_or("constructor");
    match class.strip_suffix("Message") {
        Some(kind) => kind.to_ascii_lowercase(),
        None => class.to_owned(),
    }
}

/// Gives `message` its content and the fields in `rest`, which are not in our own form.
fn import(
    message: &mut Message,
    content: Content,
    mut rest: Map<String, Value>,
    is_langchain: bool,
) -> Result<(), JsonError> {
    if let Some(id) = rest.get("id") {
        return Err(JsonError::in_field("id", format!("{id} is not text")));
    }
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
fn take_kwargs(
    message: &mut Message,
    rest: &mut Map<String, Value>,
) -> Result<Annotations, JsonError> {
    let fits = |kwargs: &Value| {
        let clashes = |key| message.metadata.contains_key(key);
        kwargs
            .as_object()
            .is_some_and(|kwargs| !kwargs.keys().map(String::as_str).any(clashes))
    };
    let Some(Value::Object(mut kwargs)) = take_if(rest, "additional_kwargs", fits) else {
        return Ok(Annotations::default());
    };
    let note = kwargs
        .remove(NOTE)
        .map(Annotations::deserialize)
        .transpose();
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
