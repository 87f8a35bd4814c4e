use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[serde(rename = "__typename")]
    typename: String,
}

fn main() {}
