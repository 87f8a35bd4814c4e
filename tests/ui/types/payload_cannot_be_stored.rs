use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

struct Page(u32);

fn read(_: Page) {}

graph! {
    Support<Chat> {
        nodes { read }
        START -> read(Page(1)) -> END;
    }
}

fn main() {}
