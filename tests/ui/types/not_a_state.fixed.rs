use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Notes {
    text: String,
}

fn read(_: &Notes) {}

graph! {
    Reader<Notes> {
        nodes { read }
        START -> read -> END;
    }
}

fn main() {}
