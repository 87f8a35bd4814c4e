use stategraph::prelude::*;

fn fetch(_: &MessagesState, _: u32, _: &Ctx) {}

graph! {
    Support<MessagesState> {
        nodes { fetch }
        START -> fetch(1);
        fetch -> END;
    }
}

fn main() {}
