use stategraph::prelude::*;

#[derive(Default, serde::Serialize, serde::Deserialize)]
struct Customer;

#[derive(GraphState, Clone, Default)]
struct Chat {
    topic: String,
    customer: Customer,
}

async fn classify(chat: &Chat) -> writes!(Chat: topic) {
    Chat::update_only().topic(chat.topic.to_lowercase())
}

async fn reply(_: &Chat) -> ChatUpdate {
    Chat::update().customer(Customer)
}

graph! {
    Support<Chat> {
        nodes { classify, reply }

        START -> classify -> reply -> END;
    }
}

async fn run() -> Result<(), stategraph::Error> {
    let app = Support::new().with_checkpointer(Memory::new());
    let input = Chat::update().customer(Customer);
    let chat = app.thread("a").invoke(input).await?.done()?;
    println!("{}", chat.topic);
    Ok(())
}

fn main() {
    let _ = run();
}
