use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

enum Topic {
    Billing,
    Other,
}

async fn reply(_: &Chat) -> ChatUpdate {
    Chat::update().turns(1)
}

fn search(_: &Chat) {}

fn decide(_: &Chat) -> (ChatUpdate, Topic) {
    (Chat::update(), Topic::Billing)
}

graph! {
    Support<Chat> {
        nodes { decide, search, reply }
        START -> decide -> match { Topic::Billing => [reply, search], Topic::Other => END };
        [search, reply] -> END;
    }
}

fn main() {}
