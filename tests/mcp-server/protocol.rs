//! The messages of protocol version 2025-06-18, and the tools.

use std::{
    env, process,
    sync::{Barrier, Condvar, Mutex},
};

use serde_json::{Value, json};

use crate::{has_flag, jobs};

static MEETING: Barrier = Barrier::new(2);
static CANCELLED: (Mutex<Vec<Value>>, Condvar) = (Mutex::new(Vec::new()), Condvar::new());

pub fn answer(message: &Value) -> Option<Value> {
    let params = &message["params"];
    let outcome = match message["method"].as_str()? {
        "initialize" => Ok(json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "test", "version": "1"},
            "instructions": "Add with care.",
        })),
        "notifications/cancelled" => {
            CANCELLED
                .0
                .lock()
                .unwrap()
                .push(params["requestId"].clone());
            CANCELLED.1.notify_all();
            return None;
        }
        "tools/list" => Ok(page_of_tools(params["cursor"].as_str())),
        "tools/call" if params["name"] == "hang" => {
            drop(CANCELLED.1.wait_while(CANCELLED.0.lock().unwrap(), |ids| {
                !ids.contains(&message["id"])
            }));
            return None;
        }
        "tools/call" if params["name"].as_str()?.starts_with("job.") => Ok(jobs::call(params)),
        "tools/call" => call(params["name"].as_str()?, &params["arguments"]),
        _ => Err((-32601, "no such method".to_owned())),
    };
    let id = message.get("id")?;
    Some(match outcome {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err((code, message)) => {
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
        }
    })
}

fn page_of_tools(cursor: Option<&str>) -> Value {
    let bare = |name| json!({"name": name, "inputSchema": {"type": "object"}});
    let hinted = |name, hints| json!({"name": name, "inputSchema": {}, "annotations": hints});
    let numbers = json!({"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}});
    let mut add = hinted(
        "math.add",
        json!({"title": "Sum", "readOnlyHint": true, "openWorldHint": false}),
    );
    add["description"] = "Adds two numbers.".into();
    add["inputSchema"] = numbers;
    let refuse = hinted("refuse", json!({"idempotentHint": true}));
    let meet = hinted("meet", json!({"destructiveHint": false}));
    match cursor {
        None => json!({"tools": [add, bare("reply")], "nextCursor": "second"}),
        Some(_) if has_flag("twins") => json!({"tools": [add]}),
        Some(_) => json!({"tools": [refuse, meet]}),
    }
}

fn call(tool: &str, arguments: &Value) -> Result<Value, (i32, String)> {
    let text = match tool {
        "math.add" => ["a", "b"]
            .iter()
            .filter_map(|name| arguments[name].as_i64())
            .sum::<i64>()
            .to_string(),
        "reply" => return Ok(arguments.clone()),
        "refuse" => return Err((-32602, format!("not with {}", arguments["reason"]))),
        // Returns only once two calls are in it at the same time.
        "meet" => {
            MEETING.wait();
            arguments["as"].to_string()
        }
        "await_cancellation" => CANCELLED
            .1
            .wait_while(CANCELLED.0.lock().unwrap(), |ids| ids.is_empty())
            .unwrap()
            .len()
            .to_string(),
        "flood" => "x".repeat(17 << 20),
        "expire" => String::new(),
        "pid" => process::id().to_string(),
        "directory" => env::current_dir().unwrap().display().to_string(),
        "variable" => {
            env::var(arguments["name"].as_str().unwrap()).unwrap_or_else(|_| "unset".into())
        }
        "exit" => process::exit(1),
        _ => return Err((-32602, "no such tool".to_owned())),
    };
    Ok(json!({"content": [{"type": "text", "text": text}]}))
}
