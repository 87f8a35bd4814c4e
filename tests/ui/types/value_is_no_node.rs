use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

struct Greeter;

graph! {
    Support<Chat> {
        nodes { greet: Greeter }
        START -> greet -> END;
    }
}

fn main() {}
