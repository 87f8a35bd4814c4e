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

fn pick(_: &Chat) -> Topic {
    Topic::Billing
}

graph! {
    Support<Chat> {
        nodes { reply }
        START -> match pick { Topic::Billing => reply, Topic::Other => END };
        reply -> END;
    }
}

fn main() {}
