use stategraph::{node, prelude::*};

#[node(MessagesState -> messages)]
fn greet() -> &'static str {
    "Hello"
}

fn main() {}
