use stategraph::prelude::*;

fn fetch(_: &Ctx, _: &MessagesState, _: u32) {}

graph! {
    Support<MessagesState> {
        nodes { fetch }
        START -> fetch(1);
        fetch -> END;
    }
}

fn main() {}
