use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add_messages)]
    messages: Vec<Message>,
    topic: String,
    summary: String,
}

fn main() {
    let _ = Chat::update().topic(7.to_string());
}
