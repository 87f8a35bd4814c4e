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

fn search(_: &Chat) {}

fn browse(_: &Chat) {}

fn satisfied(chat: &Chat) -> bool {
    chat.turns >= 2
}

graph! {
    Support<Chat> {
        nodes { search, browse, reply }
        START -> if satisfied { search } else { browse };
        search -> reply;
        browse -> reply -> END;
    }
}

fn main() {}
