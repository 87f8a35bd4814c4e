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

fn fetch(_page: u32) {}

graph! {
    Support<Chat> {
        nodes { #[defer] classify, fetch }
        START -> classify -> fetch(each 0..3) -> END;
    }
}

fn main() {}
