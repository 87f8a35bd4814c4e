use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(append)]
    started: Vec<std::time::Instant>,
}

fn main() {}
