use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

fn fetch(_page: u32) {}

graph! {
    Support<Chat> {
        nodes { fetch }
        START -> fetch(1, 2) -> END;
    }
}

fn main() {}
