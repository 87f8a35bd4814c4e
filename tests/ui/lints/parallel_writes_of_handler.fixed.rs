use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

fn classify(_: &Chat) -> ChatUpdate {
    Chat::update().topic("billing")
}

fn search(_: &Chat) {}

fn apologize(_: NodeError) -> writes!(Chat) {
    Chat::update_only().turns(1)
}

graph! {
    Support<Chat> {
        nodes { classify, #[on_error(apologize)] search }
        START -> [classify, search] -> END;
    }
}

fn main() {}
