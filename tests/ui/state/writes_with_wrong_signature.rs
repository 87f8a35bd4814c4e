use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct ChatV1 {
    turns: u8,
}

#[derive(GraphState, Clone, Default)]
#[state(version = 2, from = ChatV1, writes = convert)]
struct Chat {
    turns: u32,
}

impl From<ChatV1> for Chat {
    fn from(old: ChatV1) -> Self {
        Self { turns: old.turns.into() }
    }
}

fn convert(old: ChatV1) -> ChatUpdate {
    Some(old.turns).map_or_else(Chat::update, |turns| Chat::update().turns(turns.into()))
}

fn main() {}
