use std::cell::RefCell;

use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    topic: String,
    turns: RefCell<u32>,
}

async fn classify(chat: &Chat) -> writes!(Chat: topic) {
    Chat::update_only().topic(chat.topic.to_lowercase())
}

async fn reply(_: &Chat) -> ChatUpdate {
    Chat::update().turns(RefCell::new(1))
}

graph! {
    Support<Chat> {
        nodes { classify, reply }

        START -> classify -> reply -> END;
    }
}

async fn run() -> Result<(), stategraph::Error> {
    let app = Support::new().with_checkpointer(Memory::new());
    let input = Chat::update().turns(RefCell::new(1));
    let chat = app.thread("a").invoke(input).await?.done()?;
    println!("{}", chat.topic);
    Ok(())
}

fn main() {
    let _ = run();
}
