use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

fn fetch(_page: u32) {}

fn pages(_: &Chat) -> &[u32] {
    &[1, 2]
}

graph! {
    Support<Chat> {
        nodes { fetch }
        START -> match pages { numbers => fetch(each numbers.iter().copied()) };
        fetch -> END;
    }
}

fn main() {}
