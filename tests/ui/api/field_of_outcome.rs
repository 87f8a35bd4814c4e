use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    topic: String,
}

fn reply(_: &Chat) {}

graph! {
    Support<Chat> {
        nodes { reply }

        START -> reply -> END;
    }
}

async fn topic() -> Result<String, stategraph::Error> {
    let app = Support::new().with_checkpointer(Memory::new());
    let chat = app.thread("a").invoke(Chat::update()).await?;
    Ok(chat.topic.clone())
}

fn main() {}
