use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    topic: String,
}

fn reply(_: &Chat) {}

fn audit(_: &Chat) {}

fn is_audited(_: &Chat) -> bool {
    cfg!(debug_assertions)
}

graph! {
    Support<Chat> {
        nodes { reply, audit }

        START -> if is_audited { [reply, audit] } else { reply };
        reply -> END;
        audit -> END;
    }
}

fn main() {}
