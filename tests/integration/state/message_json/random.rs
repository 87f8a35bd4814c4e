//! Random messages with every kind of block and field, on any role.

use fastrand::Rng;
use serde_json::{Value, json};
use stategraph::{
    message::{Block, File, Image, Message, Reasoning, Role, ToolCall, Usage, VendorData},
    model::FinishReason,
};

fn text(rng: &mut Rng) -> &'static str {
    let texts = [
        "",
        "a",
        "b",
        "text",
        "té\n\"🌱\"",
        "data:image/png;base64,AA==",
    ];
    rng.choice(texts).unwrap()
}

fn data(rng: &mut Rng) -> Value {
    match rng.u8(..7) {
        0 => Value::Null,
        1 => text(rng).into(),
        2 => json!({"signature": text(rng)}),
        3 => json!({"signature": "c2ln", "more": [1, 2.5, null]}),
        4 => json!({"type": "redacted_thinking", "data": text(rng)}),
        5 => json!({"type": "text", "text": text(rng)}),
        _ => json!({"type": "server_tool_use", "id": "s", "input": {}}),
    }
}

fn vendors(rng: &mut Rng) -> Vec<(&'static str, Value)> {
    let names = ["anthropic", "openai:example.com", "stategraph.part"];
    (0..rng.u8(..3))
        .map(|_| (rng.choice(names).unwrap(), data(rng)))
        .collect()
}

fn call(rng: &mut Rng) -> ToolCall {
    let arguments = [
        "{}",
        r#"{"a":1}"#,
        r#"{ "b": 1.50, "a": [null] }"#,
        r#"{"a":1,"a":2}"#,
        r#"{"a": "#,
        "[1]",
        "",
    ];
    let mut call = ToolCall::new(text(rng), text(rng), rng.choice(arguments).unwrap());
    if rng.u8(..4) == 0 {
        call = call.cut_off();
    }
    for (vendor, data) in vendors(rng) {
        call = call.with_vendor(vendor, data);
    }
    call
}

fn file(rng: &mut Rng) -> File {
    let file = match rng.u8(..3) {
        0 => File::url(text(rng)),
        1 => File::base64("application/pdf", text(rng)),
        _ => File::uploaded(text(rng)),
    };
    if rng.bool() {
        return file.with_name(text(rng));
    }
    file
}

fn block(rng: &mut Rng) -> Block {
    match rng.u8(..10) {
        0 => Image::url(text(rng)).into(),
        1 => Image::base64("image/png", text(rng)).into(),
        2 => file(rng).into(),
        3 => {
            let mut reasoning = Reasoning::new(text(rng));
            for (vendor, data) in vendors(rng) {
                reasoning = reasoning.with_vendor(vendor, data);
            }
            reasoning.into()
        }
        4 => {
            let mut all = VendorData::default();
            for (vendor, data) in vendors(rng) {
                all.insert(vendor, data);
            }
            Block::Vendor(all)
        }
        5..8 => call(rng).into(),
        _ => text(rng).into(),
    }
}

fn usage(rng: &mut Rng) -> Usage {
    let mut usage = Usage::new(rng.u64(..3), rng.u64(..));
    usage.cache_read_tokens = rng.u64(..3);
    usage.cache_write_tokens = rng.u64(..3);
    usage.reasoning_tokens = rng.u64(..3);
    usage
}

pub fn message(seed: u64) -> Message {
    let rng = &mut Rng::with_seed(seed);
    let start = match rng.u8(..3) {
        0 => Message::tool(text(rng), ""),
        1 => Message::tool_error(text(rng), ""),
        _ => Message::new(Role::User),
    };
    let roles = [Role::System, Role::User, Role::Tool];
    let role = rng.choice(roles).filter(|_| rng.bool());
    let blocks: Vec<_> = (0..rng.u8(..6)).map(|_| block(rng)).collect();
    let mut message = start
        .with_role(role.unwrap_or(Role::Assistant))
        .with_blocks(blocks);
    let reasons = [
        FinishReason::Stop,
        FinishReason::Refusal,
        FinishReason::Other("pause_turn".into()),
        FinishReason::Other("end_turn".into()),
    ];
    let keys = [
        "topic",
        "type",
        "stategraph.model",
        "stategraph.extra",
        "stategraph.parts",
    ];
    for _ in 0..rng.u8(..8) {
        message = match rng.u8(..9) {
            0 => message.with_id(text(rng)),
            1 => message.with_name(text(rng)),
            2 => message.with_usage(usage(rng)),
            3 => message.with_finish_reason(rng.choice(&reasons).unwrap().clone()),
            4 => message.with_model(text(rng)),
            5 => message.with_response_id(text(rng)),
            6 => message.with_vendor("acme", data(rng)),
            7 => message.with_source(text(rng)).with_cache_breakpoint(),
            _ => message.with_metadata(rng.choice(keys).unwrap(), data(rng)),
        };
    }
    message
}
