use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add_messages)]
    messages: Vec<Message>,
}

fn main() {}
