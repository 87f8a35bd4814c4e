use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

fn search(_: &Chat) {}

fn browse(_: &Chat) {}

graph! {
    Support<Chat> {
        nodes { search, browse }
        START -> [search, browse];
        [search, browse] -> END;
    }
}

fn main() {}
