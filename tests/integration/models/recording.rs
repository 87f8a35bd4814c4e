//! Keeps what passes through the strict server, for `.ci/sdk-types` to check against the official
//! SDKs.

use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
};

use serde_json::{Value, json};

/// Writes a request, and the events of its reply, into the folder that `STATEGRAPH_RECORDINGS`
/// names, if any. The file is named after its content, so a repeated request is kept once.
pub fn record(route: &str, betas: &str, body: &Value, events: &[Value]) {
    let Some(folder) = env::var_os("STATEGRAPH_RECORDINGS") else {
        return;
    };
    let exchange = json!({ "route": route, "betas": betas, "body": body, "events": events });
    let exchange = exchange.to_string();
    let mut hasher = DefaultHasher::new();
    exchange.hash(&mut hasher);
    let file = Path::new(&folder).join(format!("{:016x}.json", hasher.finish()));
    fs::write(file, exchange).unwrap();
}
