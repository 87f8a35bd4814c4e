use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

fn search(_: &Chat) {}

graph! {
    Research<Chat> {
        nodes { search }
        START -> search -> END;
    }
}

graph! {
    Support<Chat> {
        nodes { research: Research }
        START -> research -> END;
    }
}

fn main() {}
