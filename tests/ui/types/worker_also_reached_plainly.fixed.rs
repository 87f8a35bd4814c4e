use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

fn fetch(_page: u32) {}

fn satisfied(chat: &Chat) -> bool {
    chat.turns >= 2
}

graph! {
    Support<Chat> {
        nodes { fetch }
        START -> if satisfied { fetch(1) } else { fetch(0) };
        fetch -> END;
    }
}

fn main() {}
