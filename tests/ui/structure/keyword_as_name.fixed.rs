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

graph! {
    Support<Chat> {
        nodes { again = reply }
        START -> again -> END;
    }
}

fn main() {}
