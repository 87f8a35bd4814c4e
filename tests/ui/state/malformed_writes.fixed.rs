use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add_messages)]
    messages: Vec<Message>,
    topic: String,
    summary: String,
}

fn classify(_: &Chat) -> writes!(Chat: topic) {
    Chat::update_only().topic("billing")
}

fn main() {
    let _ = classify(&Chat::default());
}
