use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

struct Db;

async fn reply(_: &Chat) -> ChatUpdate {
    Chat::update().turns(1)
}

fn key(_: &Chat) -> Db {
    Db
}

graph! {
    Support<Chat> {
        nodes { #[cache(key = key)] reply }
        START -> reply -> END;
    }
}

fn main() {}
