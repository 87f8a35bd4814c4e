use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    topic: String,
}

fn main() {}
