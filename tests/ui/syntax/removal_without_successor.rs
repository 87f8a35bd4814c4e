use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    turns: u32,
}

fn reply(_: &Chat) {}

graph! {
    #[removed(review)]
    Support<Chat> {
        nodes { reply }
        START -> reply -> END;
    }
}

fn main() {}
