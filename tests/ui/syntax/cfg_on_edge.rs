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

        START -> reply -> END;
        #[cfg(debug_assertions)]
        reply -> audit -> END;
    }
}

fn main() {}
