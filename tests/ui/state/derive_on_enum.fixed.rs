use stategraph::prelude::*;

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
enum Phase {
    #[default]
    Open,
    Closed,
}

#[derive(GraphState, Clone, Default)]
struct Chat {
    phase: Phase,
}

fn main() {}
