use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
#[state(version = 2)]
struct ChatV2 {
    turns: u8,
}

#[derive(GraphState, Clone, Default)]
#[state(version = 2, from = ChatV2)]
struct Chat {
    turns: u32,
}

impl From<ChatV2> for Chat {
    fn from(old: ChatV2) -> Self {
        Self { turns: old.turns.into() }
    }
}

fn main() {}
