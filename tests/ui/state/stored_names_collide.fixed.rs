use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[serde(rename = "title")]
    subject: String,
    topic: String,
}

fn main() {}
