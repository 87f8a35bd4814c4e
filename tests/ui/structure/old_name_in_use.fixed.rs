use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    turns: u32,
}

fn reply(_: &Chat) {}

graph! {
    Support<Chat> {
        nodes { #[alias(answer)] reply }
        START -> reply -> END;
    }
}

fn main() {}
