use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

fn fetch(_page: u32) {}

struct Fetcher;

graph! {
    Support<Chat> {
        nodes { fetch }
        START -> fetch(1) -> END;
    }
}

fn main() {}
