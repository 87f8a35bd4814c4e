use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

fn greet(_: &Chat) {}

graph! {
    #[derive(Clone)]
    Support<Chat> {
        nodes { greet }
        START -> greet -> END;
    }
}

fn main() {}
