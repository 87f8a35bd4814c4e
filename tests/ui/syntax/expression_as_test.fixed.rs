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

fn satisfied(chat: &Chat) -> bool {
    chat.turns >= 2
}

graph! {
    Support<Chat> {
        nodes { reply }
        START -> reply -> if satisfied { END } else { reply };
    }
}

fn main() {}
