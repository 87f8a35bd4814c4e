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

graph! {
    Support<Chat> {
        nodes { search, browse, reply }
        START -> [search, browse] -> reply -> END;
        [browse, search] -> reply;
    }
}

fn main() {}
