use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

fn rename(_: &Chat) -> writes!(Chat: topic) {
    Chat::update_only().topic("refund")
}

fn count(_: &Chat) -> writes!(Chat) {
    Chat::update_only().turns(1)
}

graph! {
    Support<Chat> {
        nodes { rename, count }
        START -> [rename, count] -> END;
    }
}

fn main() {}
