use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

fn parse(chat: &Chat) -> Result<ChatUpdate, NodeError> {
    Ok(Chat::update().turns(chat.topic.parse::<u32>()?))
}

graph! {
    Support<Chat> {
        nodes { parse }
        START -> parse -> END;
    }
}

fn main() {}
