use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat<'a> {
    topic: &'a str,
}

fn main() {}
