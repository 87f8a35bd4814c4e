use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

async fn greet(_: &Chat, _: &Ctx) {}

graph! {
    Support<Chat> {
        nodes { greet }
        START -> greet -> END;
    }
}

fn main() {}
