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

fn urgent(chat: &Chat) -> bool {
    chat.topic == "outage"
}

graph! {
    Support<Chat> {
        nodes { classify, reply }
        START -> if satisfied { END } else if urgent { reply } else { classify };
        classify -> reply -> END;
    }
}

fn main() {}
