use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
}

fn main() {
    let _ = Chat::update().turns(1).turns(2);
}
