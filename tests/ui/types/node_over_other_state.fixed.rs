use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

#[derive(GraphState, Clone, Default)]
struct Order {
    paid: bool,
}

fn ship(_: &Chat) -> ChatUpdate {
    Chat::update()
}

graph! {
    Support<Chat> {
        nodes { ship }
        START -> ship -> END;
    }
}

fn main() {}
