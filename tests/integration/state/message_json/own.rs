//! Our own form, with the additions that the first release accepted, and what is refused.

use fastrand::Rng;
use serde::{Deserialize, de::value::MapDeserializer};
use serde_json::{Value, json};
use stategraph::{
    message::{Block, Image, JsonError, MessagesState, Reasoning, ToolCall, Usage},
    prelude::*,
};

use super::{random, read};
use crate::{rig::warned, state::stored::StoredThread};

#[tokio::test]
async fn any_message_comes_back_from_json_and_from_storage() {
    let messages: Vec<_> = (0..300)
        .map(|seed| random::message(seed).with_id(seed.to_string()))
        .collect();
    for message in &messages {
        assert_eq!(read(&json!(message)), *message);
    }
    let thread = StoredThread::new();
    let update = MessagesState::update().messages(messages.clone());
    thread.turn::<MessagesState>(update).await;
    assert_eq!(thread.load::<MessagesState>().await.messages, messages);
}

#[test]
fn reading_it_allocates_only_what_the_message_holds() {
    let reply = Message::assistant("Adding.")
        .with_id("1")
        .with_block(Reasoning::new("Hm."))
        .with_block(ToolCall::new("c", "add", "{}"))
        .with_usage(Usage::new(1, 2));
    for message in [Message::user("Hi").with_id("1"), reply] {
        let text = serde_json::to_string(&message).unwrap();
        let reading = allocation_counter::measure(|| {
            serde_json::from_str::<Message>(&text).unwrap();
        });
        let cloning = allocation_counter::measure(|| drop(message.clone()));
        assert_eq!(reading.count_total, cloning.count_total, "{text}");
    }
}

#[test]
fn fields_are_found_by_their_places_as_compact_formats_write_them() {
    let message = read(&json!(["1", "user", [{"reasoning": ["Hm."]}]]));
    let expected = Message::new(Role::User).with_block(Reasoning::new("Hm."));
    assert_eq!(message, expected.with_id("1"));

    let numbered = [(1_u64, json!("user")), (2, json!("Hi"))];
    let numbered = MapDeserializer::new(numbered.into_iter());
    assert_eq!(Message::deserialize(numbered).unwrap(), Message::user("Hi"));
}

#[test]
fn a_flattened_message_leaves_its_neighbours_their_fields() {
    #[derive(Deserialize)]
    struct Request {
        #[serde(flatten)]
        message: Message,
        #[serde(flatten)]
        others: Value,
    }
    let json = r#"{"role": "user", "content": [{"text": "Hi"}], "status": "sent"}"#;
    let request: Request = serde_json::from_str(json).unwrap();
    assert_eq!(request.message, Message::user("Hi"));
    assert_eq!(request.others, json!({"status": "sent"}));

    let call =
        json!({"id": "1", "type": "function", "function": {"name": "add", "arguments": "{}"}});
    let json = json!({"role": "assistant", "content": "", "tool_calls": [call]});
    let request: Request = serde_json::from_value(json).unwrap();
    assert_eq!(request.message.tool_calls().count(), 1);
}

#[test]
fn unknown_fields_are_kept_even_under_names_that_others_use() {
    let extra = json!({
        "sent_at": 17, "type": "message", "status": "sent", "tool_calls": 3, "data": {"a": 1},
        "additional_kwargs": "none", "response_metadata": [], "usage_metadata": {"cents": 2},
    });
    for role in ["user", "assistant", "tool"] {
        let mut json = extra.clone();
        json["role"] = role.into();
        json["content"] = "Hi".into();
        let message = read(&json);
        assert_eq!(message.to_string(), format!("{role}: Hi"));
        assert_eq!(message.metadata()["stategraph.extra"], extra);
        assert!(message.vendor().is_empty());
    }
}

#[test]
fn unknown_fields_inside_our_blocks_and_usage_are_kept() {
    let message = read(&json!({
        "role": "assistant",
        "usage": {"input_tokens": 1, "cents": 2},
        "content": [
            {"image": {"base64": {"media_type": "image/png", "data": "AA==", "size": 1}, "alt": "a"}},
            {"tool_call": {"id": "1", "name": "add", "arguments": "{}", "index": 0}},
            {"reasoning": {"text": "Hm.", "seconds": 3}},
            {"vendor": {"stategraph.file": {"url": "u", "pages": 2}}},
            {"vendor": {"stategraph.file": {"url": "u"}, "acme": 1}},
        ],
    }));
    assert_eq!(
        message.blocks()[0],
        Image::base64("image/png", "AA==").into()
    );
    assert_eq!(message.blocks()[1], ToolCall::new("1", "add", "{}").into());
    assert_eq!(message.blocks()[2], Reasoning::new("Hm.").into());
    assert!(matches!(
        message.blocks()[3..],
        [Block::Vendor(_), Block::Vendor(_)]
    ));
    assert_eq!(
        json!(message.metadata()),
        json!({
            "stategraph.extra": {"usage": {"cents": 2}},
            "stategraph.parts": [
                {"fields": {"image": {"base64": {"size": 1}, "alt": "a"}}},
                {"fields": {"tool_call": {"index": 0}}},
                {"fields": {"reasoning": {"seconds": 3}}},
                {},
                {},
            ],
        })
    );
}

#[tokio::test]
async fn an_entry_that_is_no_call_is_kept_with_a_warning() {
    let json = json!({"role": "assistant", "tool_calls": ["search", {"id": "1", "name": "add"}]});
    let (message, warnings) = warned(async { read(&json) }).await;
    assert_eq!(message.to_string(), "assistant: add({})");
    assert_eq!(
        message.metadata()["stategraph.extra"]["tool_calls"],
        json!(["search"])
    );
    assert!(
        warnings.contains("`tool_calls` names no tool"),
        "{warnings}"
    );
}

#[test]
fn what_is_no_message_is_refused_by_name() {
    let refused = |json: Value| {
        assert!(serde_json::from_value::<Message>(json.clone()).is_err());
        Message::from_json(&json).unwrap_err()
    };
    assert_eq!(refused(json!({"content": "Hi"})), JsonError::NoRole);
    assert_eq!(
        refused(json!({"role": "function"})),
        JsonError::UnknownRole("function".into())
    );
    let removal = refused(json!({"type": "remove", "id": "1"}));
    assert!(removal.to_string().contains("MessageOp::remove"));

    let note = json!({"stategraph.message": {"novel": 1}});
    let malformed = [
        (json!("Hi"), None, "a message"),
        (json!({"type": "tool"}), Some("content"), "missing"),
        (json!({"role": 1}), Some("role"), "integer"),
        (json!({"role": "user", "id": 7}), Some("id"), "7"),
        (
            json!({"role": "user", "content": {}}),
            Some("content"),
            "list",
        ),
        (
            json!({"role": "user", "content": [{"txt": "Hi"}]}),
            Some("content"),
            "txt",
        ),
        (
            json!({"role": "user", "content": [{"image": {}}]}),
            Some("content"),
            "image",
        ),
        (
            json!({"type": "ai", "data": {}, "id": "1"}),
            Some("data"),
            "`id`",
        ),
        (
            json!({"type": "ai", "data": {}, "at": 1}),
            Some("data"),
            "`at`",
        ),
        (
            json!({"type": "ai", "content": "", "additional_kwargs": note}),
            Some("stategraph.message"),
            "novel",
        ),
    ];
    for (json, expected, word) in malformed {
        let error = refused(json);
        assert!(
            matches!(error, JsonError::Malformed { field, .. } if field == expected),
            "{error}"
        );
        assert!(error.to_string().contains(word), "{error}");
    }
}

/// Replaces a random value somewhere in `json`, or adds one.
fn damage(json: &mut Value, rng: &mut Rng, junk: Value) {
    match json {
        Value::Object(fields) if rng.u8(..6) == 0 => {
            let keys = ["novel", "type", "text", "id", "role", "error", "index"];
            fields.insert(rng.choice(keys).unwrap().into(), junk);
        }
        Value::Object(fields) if !fields.is_empty() && rng.u8(..8) > 0 => {
            let at = rng.usize(..fields.len());
            damage(fields.values_mut().nth(at).unwrap(), rng, junk);
        }
        Value::Array(items) if !items.is_empty() && rng.u8(..8) > 0 => {
            let at = rng.usize(..items.len());
            damage(&mut items[at], rng, junk);
        }
        _ => *json = junk,
    }
}

#[test]
fn a_stray_value_anywhere_is_kept_or_refused() {
    let mut kept = 0;
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let message = random::message(seed / 3);
        let forms = [
            json!(message),
            message.to_langchain(),
            message.to_openai().json,
        ];
        let mut json = forms[seed as usize % 3].clone();
        let junk = [json!("STRAY"), json!(["STRAY"]), json!({"a": "STRAY"})];
        let junk = rng.choice(junk).unwrap();
        damage(&mut json, rng, junk);
        let Ok(message) = Message::from_json(&json) else {
            continue;
        };
        // Our own note about a call is void once that call has changed.
        if json["additional_kwargs"]["stategraph.message"]
            .to_string()
            .contains("STRAY")
        {
            continue;
        }
        kept += 1;
        assert!(json!(message).to_string().contains("STRAY"), "{json}");
        assert_eq!(read(&json), message);
        assert!(message.to_openai().json["role"].is_string());
    }
    assert!(kept > 500, "only {kept} were read");
}
