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

graph! {
    Support<Chat> {
        nodes { classify, answer }
        START -> classify -> answer -> END;
    }
}

fn main() {}
