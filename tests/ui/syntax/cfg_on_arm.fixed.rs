use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    topic: String,
}

fn reply(_: &Chat) {}

fn audit(_: &Chat) {}

fn length(chat: &Chat) -> usize {
    chat.topic.len()
}

graph! {
    Support<Chat> {
        nodes { reply, audit }

        START -> reply -> match length {
            0 if cfg!(debug_assertions) => audit,
            _ => END,
        };
        audit -> END;
    }
}

fn main() {}
