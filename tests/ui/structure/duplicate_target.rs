use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

fn search(_: &Chat) {}

graph! {
    Support<Chat> {
        nodes { search }
        START -> [search, search];
        search -> END;
    }
}

fn main() {}
