use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    topic: String,
}

fn classify(_: &Chat) -> writes!(Chat: topic) {
    Chat::update_only().topic("billing")
}

fn main() {}
