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
            #[cfg(debug_assertions)]
            0 => audit,
            _ => END,
        };
        audit -> END;
    }
}

fn main() {}
