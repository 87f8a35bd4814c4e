use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[serde(rename = "topic")]
    subject: String,
    topic: String,
}

fn main() {}
