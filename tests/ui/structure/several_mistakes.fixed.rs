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

fn count(_: &Chat) {}

graph! {
    Support<Chat> {
        nodes { classify, #[retry] reply, count }
        START -> classify -> reply;
        reply -> if satisfied { END } else { reply };
        START -> count -> END;
    }
}

graph! {
    Other<Chat> {
        nodes { classify, reply }
        START -> classify -> reply -> END;
    }
}

fn main() {
    let _ = (Support::new().invoke(Chat::update()), SupportNode::Reply, Support::diagram());
}
