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

fn search(_: &Chat) {}

fn browse(_: &Chat) {}

fn decide(_: &Chat) -> (ChatUpdate, Topic) {
    (Chat::update(), Topic::Billing)
}

graph! {
    Support<Chat> {
        nodes { decide, search, browse }
        START -> decide -> match { Topic::Billing => [search, browse], Topic::Other => END };
        [search, browse] -> END;
    }
}

fn main() {}
