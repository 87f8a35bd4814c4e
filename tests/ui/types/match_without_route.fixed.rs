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

fn classify(_: &Chat) -> ChatUpdate {
    Chat::update().topic("billing")
}

async fn reply(_: &Chat) -> ChatUpdate {
    Chat::update().turns(1)
}

fn topic(_: &Chat) -> Topic {
    Topic::Billing
}

graph! {
    Support<Chat> {
        nodes { classify, reply }
        START -> classify -> match topic { Topic::Billing => reply, Topic::Other => END };
        reply -> END;
    }
}

fn main() {}
