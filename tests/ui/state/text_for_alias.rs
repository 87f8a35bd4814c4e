use stategraph::prelude::*;

type Topic = String;

#[derive(GraphState, Clone, Default)]
struct Chat {
    topic: Topic,
}

fn main() {
    let _ = Chat::update().topic("billing");
}
