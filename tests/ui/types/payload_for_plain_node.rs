use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

fn read(_: &Chat) {}

graph! {
    Support<Chat> {
        nodes { read }
        START -> read(1) -> END;
    }
}

fn main() {}
