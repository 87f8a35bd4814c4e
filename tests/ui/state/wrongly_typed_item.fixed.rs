use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(append)]
    scores: Vec<u32>,
}

fn main() {
    let _ = Chat::update().scores(10);
}
