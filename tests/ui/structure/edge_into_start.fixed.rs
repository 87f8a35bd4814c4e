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

fn satisfied(chat: &Chat) -> bool {
    chat.turns >= 2
}

graph! {
    Support<Chat> {
        nodes { classify, reply }
        START -> classify -> reply -> if satisfied { END } else { classify };
    }
}

fn main() {}
