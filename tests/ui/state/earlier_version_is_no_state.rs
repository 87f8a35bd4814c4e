use stategraph::prelude::*;

#[derive(Clone, Default)]
struct ChatV1 {
    turns: u8,
}

#[derive(GraphState, Clone, Default)]
#[state(version = 2, from = ChatV1)]
struct Chat {
    turns: u32,
}

impl From<ChatV1> for Chat {
    fn from(old: ChatV1) -> Self {
        Self { turns: old.turns.into() }
    }
}

fn main() {}
