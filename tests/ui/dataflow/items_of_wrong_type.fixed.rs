use stategraph::{node, prelude::*};

#[node(MessagesState -> messages)]
fn greet() -> Message {
    Message::assistant("Hello")
}

fn main() {}
