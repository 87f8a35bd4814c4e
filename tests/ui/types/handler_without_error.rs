use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

async fn reply(_: &Chat) -> ChatUpdate {
    Chat::update().turns(1)
}

fn apologize(_: &Chat) {}

graph! {
    Support<Chat> {
        nodes { #[on_error(apologize)] reply }
        START -> reply -> END;
    }
}

fn main() {}
