use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    topic: String,
}

fn reply(_: &Chat) {}

fn audit(_: &Chat) {}

graph! {
    Support<Chat> {
        nodes { reply, audit }

        START -> [reply, #[cfg(debug_assertions)] audit];
        reply -> END;
        audit -> END;
    }
}

fn main() {}
