use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    __typename: String,
}

fn main() {}
