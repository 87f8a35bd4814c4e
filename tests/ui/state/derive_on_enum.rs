use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
enum Phase {
    #[default]
    Open,
    Closed,
}

fn main() {}
