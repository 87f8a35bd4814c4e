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

async fn reply(_: &Chat) -> ChatUpdate {
    Chat::update().turns(1)
}

fn search(_: &Chat) {}

fn satisfied(chat: &Chat) -> bool {
    chat.turns >= 2
}

fn count(_: Chat) {}

graph! {
    Support<Chat> {
        nodes { classify, #[retyr] reply, count, search }
        START -> clasify -> reply;
        reply -> if satisfied { END };
        START -> count -> END;
    }
}

graph! {
    Other<Chat> {
        nodes { classify, reply }
        START -> clasify -> reply;
    }
}

fn main() {
    let _ = (Support::new().invoke(Chat::update()), SupportNode::Reply, Support::diagram());
}
