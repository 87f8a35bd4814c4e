//! One valid request for every route and method.

use serde_json::{Value, json};

use super::{Client, run, text, with};

/// One of each thing that a user can have. All of them hold the word `secret`.
pub struct Things {
    pub assistant: String,
    pub thread: String,
    pub checkpoint: String,
    pub interrupt: String,
    /// It is pending.
    pub run: String,
    pub cron: String,
}

pub struct Request {
    pub method: &'static str,
    /// As the router has it.
    pub route: &'static str,
    pub path: String,
    pub body: Value,
}

const NEW_YEAR: &str = "0 0 1 1 *";

impl Things {
    pub async fn new(client: &Client) -> Self {
        let id = |made: Value, field: &str| text(&made[field]).to_owned();
        let marked = |body| with(body, json!({ "metadata": { "word": "secret" } }));
        let made = client.post("/assistants", marked(json!({ "graph_id": "nested" })));
        let assistant = id(made.await, "assistant_id");
        let thread = id(
            client.post("/threads", marked(json!({}))).await,
            "thread_id",
        );
        let path = format!("/threads/{thread}");
        let turn = marked(run(&assistant, json!({ "text": "secret", "ask": true })));
        let start = json!({ "id": 1, "method": "run.start", "params": turn });
        let started = client.post(&format!("{path}/commands"), start).await;
        client
            .join(&format!(
                "{path}/runs/{}",
                text(&started["result"]["run_id"])
            ))
            .await;
        let state = client.state(&path).await;
        let later = with(turn.clone(), json!({ "after_seconds": 86_400 }));
        let pending = client.post(&format!("{path}/runs"), later).await;
        let cron = with(turn, json!({ "schedule": NEW_YEAR, "enabled": false }));
        let cron = client.post(&format!("{path}/runs/crons"), cron).await;
        let item =
            json!({ "namespace": ["notes", "secret"], "key": "k", "value": { "word": "secret" } });
        client.ok("PUT", "/store/items", item).await;
        Self {
            assistant,
            thread,
            checkpoint: text(&state["checkpoint"]["checkpoint_id"]).into(),
            interrupt: text(&state["interrupts"][0]["id"]).into(),
            run: id(pending, "run_id"),
            cron: id(cron, "cron_id"),
        }
    }
}

/// The requests are about `things` wherever their route can name one.
#[rustfmt::skip]
pub fn requests(things: &Things) -> Vec<Request> {
    let none = || Value::Null;
    let page = || json!({ "limit": 100, "offset": 0, "sort_order": "asc", "metadata": {} });
    let turn = || with(run("nested", json!({ "text": "a", "ask": false })), json!({
        "metadata": { "a": 1 }, "context": { "a": 1 }, "config": { "recursion_limit": 9, "configurable": {} },
        "stream_mode": ["values"], "stream_subgraphs": true, "interrupt_before": ["wrap"], "interrupt_after": [],
        "multitask_strategy": "enqueue", "after_seconds": 0, "durability": "sync", "on_disconnect": "continue",
    }));
    let their_turn = || with(turn(), json!({ "assistant_id": things.assistant }));
    let command = json!({ "assistant_id": "nested", "checkpoint_id": things.checkpoint,
        "command": { "update": { "text": "b" }, "goto": ["wrap"] } });
    let schedule = || json!({ "schedule": NEW_YEAR, "timezone": "UTC", "end_time": "2100-01-01T00:00:00Z", "enabled": false });
    let checkpoint = || json!({ "checkpoint_id": things.checkpoint, "checkpoint_ns": "" });
    let place = || json!({ "namespace": ["notes", "secret"], "key": "k" });
    let respond = json!({ "id": 1, "method": "input.respond",
        "params": { "interrupt_id": things.interrupt, "response": { "note": "n" } } });
    let table = [
        ("GET", "/ok", none()),
        ("GET", "/ready", none()),
        ("GET", "/metrics", none()),
        ("GET", "/info", none()),
        ("GET", "/ui", none()),
        ("GET", "/ui/", none()),
        ("GET", "/ui/files/{file}", none()),
        ("GET", "/ui/graphs", none()),
        ("GET", "/ui/inbox?questions=true&also={thread}", none()),
        ("GET", "/ui/threads?graph=nested", none()),
        ("GET", "/ui/threads/{thread}/events?graph=nested", none()),
        ("POST", "/ui/threads/{thread}/runs?graph=nested", json!({ "run_id": things.cron, "drops": [], "context": {},
            "action": { "answer": { "id": things.interrupt, "value": { "note": "n" } } } })),
        ("POST", "/assistants/search", with(page(), json!({ "graph_id": "nested", "name": "" }))),
        ("POST", "/assistants/count", json!({ "metadata": { "word": "secret" } })),
        ("GET", "/assistants/{assistant}", none()),
        ("PATCH", "/assistants/{assistant}", json!({ "name": "a", "context": {}, "config": {}, "metadata": {} })),
        ("POST", "/assistants/{assistant}/versions", page()),
        ("POST", "/assistants/{assistant}/latest", json!({ "version": 1 })),
        ("GET", "/assistants/{assistant}/graph", none()),
        ("GET", "/assistants/{assistant}/schemas", none()),
        ("GET", "/assistants/{assistant}/subgraphs", none()),
        ("GET", "/assistants/{assistant}/subgraphs/{namespace}", none()),
        ("POST", "/threads/search", with(page(), json!({ "ids": [things.thread], "values": {}, "select": [] }))),
        ("POST", "/threads/count", json!({ "metadata": { "word": "secret" }, "status": "busy" })),
        ("GET", "/threads/{thread}", none()),
        ("PATCH", "/threads/{thread}", json!({ "metadata": { "a": 1 }, "ttl": { "ttl": 600, "strategy": "delete" } })),
        ("POST", "/threads/{thread}/copy", none()),
        ("GET", "/threads/{thread}/state", none()),
        ("POST", "/threads/{thread}/state", json!({ "values": { "text": "b" }, "as_node": "trim", "checkpoint": checkpoint() })),
        ("POST", "/threads/{thread}/state/checkpoint", json!({ "checkpoint": checkpoint(), "subgraphs": true })),
        ("GET", "/threads/{thread}/state/{checkpoint}", none()),
        ("GET", "/threads/{thread}/history", none()),
        ("POST", "/threads/{thread}/history", json!({ "limit": 5, "before": checkpoint(), "metadata": {} })),
        ("GET", "/threads/{thread}/stream", none()),
        ("POST", "/threads/{thread}/commands", respond),
        ("POST", "/threads/{thread}/stream/events", json!({ "channels": ["values"], "namespaces": [[]], "depth": 1, "since": 0 })),
        ("GET", "/threads/{thread}/runs", none()),
        ("POST", "/threads/{thread}/runs", command),
        ("POST", "/threads/{thread}/runs/wait", turn()),
        ("POST", "/threads/{thread}/runs/stream", turn()),
        ("POST", "/threads/{thread}/runs/crons", with(turn(), schedule())),
        ("GET", "/threads/{thread}/runs/{run}", none()),
        ("GET", "/threads/{thread}/runs/{run}/join", none()),
        ("GET", "/threads/{thread}/runs/{run}/stream", none()),
        ("POST", "/runs", their_turn()),
        ("POST", "/runs/wait", their_turn()),
        ("POST", "/runs/stream", their_turn()),
        ("POST", "/runs/batch", json!([their_turn()])),
        ("POST", "/runs/crons", with(their_turn(), schedule())),
        ("POST", "/runs/crons/search", with(page(), json!({ "thread_id": things.thread }))),
        ("POST", "/runs/crons/count", json!({ "assistant_id": things.assistant })),
        ("GET", "/runs/crons/{cron}", none()),
        ("PATCH", "/runs/crons/{cron}", schedule()),
        ("GET", "/store/items?namespace=notes.secret&key=k", none()),
        ("POST", "/store/items/search", json!({ "namespace_prefix": [], "filter": { "word": { "$ne": 1 } }, "limit": 9 })),
        ("POST", "/store/namespaces", json!({ "prefix": ["*"], "suffix": [], "max_depth": 9, "limit": 9 })),
        // These come last, since they take things away or may make new ones under the same names.
        ("POST", "/threads/{thread}/runs/{run}/cancel", none()),
        ("POST", "/runs/cancel", json!({ "thread_id": things.thread, "run_ids": [things.run] })),
        ("DELETE", "/threads/{thread}/runs/{run}", none()),
        ("DELETE", "/runs/crons/{cron}", none()),
        ("POST", "/threads/prune", json!({ "thread_ids": [things.thread], "strategy": "delete" })),
        ("DELETE", "/threads/{thread}", none()),
        ("DELETE", "/assistants/{assistant}", none()),
        ("DELETE", "/store/items", place()),
        ("PUT", "/store/items", with(place(), json!({ "value": { "a": 1 }, "ttl": 600, "index": false }))),
        ("POST", "/assistants", json!({ "graph_id": "chat", "assistant_id": things.assistant, "if_exists": "do_nothing" })),
        ("POST", "/threads", json!({ "thread_id": things.thread, "if_exists": "do_nothing", "metadata": {}, "supersteps": [] })),
    ];
    let request = |(method, route, body): (_, &'static str, _)| Request {
        method,
        route: route.split('?').next().unwrap(),
        path: route
            .replace("{assistant}", &things.assistant)
            .replace("{thread}", &things.thread)
            .replace("{checkpoint}", &things.checkpoint)
            .replace("{run}", &things.run)
            .replace("{cron}", &things.cron)
            .replace("{file}", "main.js")
            .replace("{namespace}", "child"),
        body,
    };
    table.into_iter().map(request).collect()
}
