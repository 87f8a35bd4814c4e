use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(append)]
    #[serde(skip)]
    started: Vec<std::time::Instant>,
}

fn main() {}
