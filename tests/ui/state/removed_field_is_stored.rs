use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
#[state(removed(draft, turns))]
struct Chat {
    turns: u32,
}

fn main() {}
