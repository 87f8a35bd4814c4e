use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

fn topic(chat: &Chat) -> &str {
    &chat.topic
}

async fn search(_word: String) {}

graph! {
    Support<Chat> {
        nodes { search }
        START -> match topic { topic => search(each topic.split(' ').map(String::from)) };
        search -> END;
    }
}

fn main() {}
