use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    topic: String,
}

fn classify(_: &Chat) -> writes!(Chat: topic) {
    Default::default()
}

fn main() {
    let _ = classify(&Chat::default());
}
