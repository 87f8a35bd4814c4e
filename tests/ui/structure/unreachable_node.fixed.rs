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

async fn reply(_: &Chat) -> ChatUpdate {
    Chat::update().turns(1)
}

fn search(_: &Chat) {}

graph! {
    Support<Chat> {
        nodes { classify, search, reply }
        START -> classify -> search;
        search -> reply -> END;
    }
}

fn main() {}
