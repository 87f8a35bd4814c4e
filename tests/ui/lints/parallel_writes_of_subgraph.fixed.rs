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

graph! { Triage<Chat> { nodes { classify } START -> classify -> END; } }

fn rename(_: &Chat) -> writes!(Chat: topic) {
    Chat::update_only().topic("refund")
}

graph! {
    Support<Chat> {
        nodes { rename, triage: Triage }
        START -> rename -> triage -> END;
    }
}

fn main() {}
