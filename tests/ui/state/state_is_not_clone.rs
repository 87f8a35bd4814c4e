use stategraph::prelude::*;

#[derive(GraphState, Default)]
struct Chat {
    topic: String,
}

fn main() {}
