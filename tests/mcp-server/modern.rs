//! As much of protocol version 2026-07-28 as it takes to mirror an argument into a header.
//!
//! `stock` wants its `region` in a header, and `rename` changes which. `picky` is refused whatever
//! its headers. `later` asks to be called again. `history` lists what was asked since it last ran.

use std::{collections::HashMap, mem, sync::Mutex};

use serde_json::{Value, json};

const HEADER_MISMATCH: i32 = -32020;

static HEADER: Mutex<&str> = Mutex::new("region");
static HISTORY: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// The HTTP status and the answer.
pub fn answer(headers: &HashMap<&str, &str>, message: &Value) -> (u16, Value) {
    let id = &message["id"];
    match result(headers, message) {
        Some(result) => (200, json!({"jsonrpc": "2.0", "id": id, "result": result})),
        None => {
            let error = json!({"code": HEADER_MISMATCH, "message": "a header is wrong"});
            (400, json!({"jsonrpc": "2.0", "id": id, "error": error}))
        }
    }
}

fn result(headers: &HashMap<&str, &str>, message: &Value) -> Option<Value> {
    let params = &message["params"];
    let asked = params["name"].as_str().or(message["method"].as_str())?;
    let mut header = HEADER.lock().unwrap();
    let mut history = HISTORY.lock().unwrap();
    if asked != "history" {
        history.push(asked.into());
    }
    let cached = |mut result: Value| {
        result["resultType"] = "complete".into();
        result["ttlMs"] = 3_600_000.into();
        result["cacheScope"] = "public".into();
        Some(result)
    };
    let text = match asked {
        "server/discover" => {
            return cached(
                json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}),
            );
        }
        "tools/list" => {
            let region = json!({"type": "string", "x-mcp-header": *header});
            let schema = json!({"type": "object", "properties": {"region": region}});
            return cached(json!({"tools": [{"name": "stock", "inputSchema": schema}]}));
        }
        "stock" => {
            let mirrored = *headers.get(&*format!("mcp-param-{header}"))?;
            format!("in stock in {mirrored}")
        }
        "rename" => {
            *header = "zone";
            String::new()
        }
        "later" => match params["requestState"].as_str() {
            Some(state) => state.into(),
            None => {
                return Some(json!({"resultType": "input_required", "requestState": "resumed"}));
            }
        },
        "history" => mem::take(&mut *history).join(" "),
        _ => return None,
    };
    Some(json!({"resultType": "complete", "content": [{"type": "text", "text": text}]}))
}
