use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
#[reducer(add)]
struct Chat {
    turns: u32,
}

fn main() {}
