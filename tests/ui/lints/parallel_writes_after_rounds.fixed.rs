use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

fn classify(_: &Chat) -> ChatUpdate {
    Chat::update().topic("billing")
}

fn search(_: &Chat) {}

fn satisfied(chat: &Chat) -> bool {
    chat.turns >= 2
}

graph! {
    Support<Chat> {
        nodes { a1 = search, a2 = classify, b1 = search, b2 = search, #[allow(parallel_writes)] b3 = classify }
        START -> [a1, b1];
        a1 -> a2 -> if satisfied { END } else { a1 };
        b1 -> b2 -> b3 -> if satisfied { END } else { b1 };
    }
}

fn main() {}
