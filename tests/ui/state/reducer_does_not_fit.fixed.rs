use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(append)]
    notes: Vec<String>,
}

fn main() {}
