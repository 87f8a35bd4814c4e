use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

#[derive(GraphState, Clone, Default)]
struct Order {
    paid: bool,
}

async fn reply(_: &Chat) -> ChatUpdate {
    Chat::update().turns(1)
}

fn is_paid(_: &Order) -> bool {
    true
}

graph! {
    Support<Chat> {
        nodes { reply }
        START -> reply -> if is_paid { END } else { reply };
    }
}

fn main() {}
