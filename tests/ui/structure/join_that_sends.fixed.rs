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

fn fetch(_page: u32) {}

graph! {
    Support<Chat> {
        nodes { search, browse, reply, fetch }
        START -> [search, browse] -> reply -> fetch(1) -> END;
    }
}

fn main() {}
