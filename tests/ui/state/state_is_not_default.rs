use stategraph::prelude::*;

#[derive(GraphState, Clone)]
struct Chat {
    topic: String,
}

fn main() {}
