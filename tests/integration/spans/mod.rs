//! The `tracing` spans, as a subscriber gets them.

mod agents;
mod embeddings;
mod graphs;
mod recorder;

const ENDING: [&str; 3] = ["stategraph.outcome", "error.type", "otel.status_code"];
const DONE: [&str; 3] = ["done", "", ""];
const PAUSED: [&str; 3] = ["paused", "", ""];

fn failed(kind: &str) -> [&str; 3] {
    ["failed", kind, "ERROR"]
}
