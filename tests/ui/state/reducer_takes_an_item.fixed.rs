use stategraph::prelude::*;

fn note(notes: &mut Vec<u32>, note: u32) {
    notes.push(note);
}

#[derive(GraphState, Clone, Default)]
struct Chat {
    topic: String,
    #[reducer(note, update = u32)]
    notes: Vec<u32>,
}

async fn classify(chat: &Chat) -> writes!(Chat: topic) {
    Chat::update_only().topic(chat.topic.to_lowercase())
}

async fn reply(_: &Chat) -> ChatUpdate {
    Chat::update().notes(1)
}

graph! {
    Support<Chat> {
        nodes { classify, reply }

        START -> classify -> reply -> END;
    }
}

async fn run() -> Result<(), stategraph::Error> {
    let app = Support::new().with_checkpointer(Memory::new());
    let input = Chat::update().notes(1);
    let chat = app.thread("a").invoke(input).await?.done()?;
    println!("{}", chat.topic);
    Ok(())
}

fn main() {
    let _ = run();
}
