use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add_messages)]
    messages: Vec<String>,
}

fn main() {}
