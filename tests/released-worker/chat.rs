//! A chat that uses only what the first release has, so that both releases can build it.

use stategraph::{Error, prelude::*};

fn echo(_: &MessagesState) -> MessagesStateUpdate {
    MessagesState::update().messages(Message::assistant("Noted."))
}

graph! {
    pub Echo<MessagesState> {
        nodes { echo }
        START -> echo -> END;
    }
}

/// Adds a turn to the chat in `file`. Pruning then writes all its messages anew.
pub async fn turn(file: &str, said: Vec<Message>) -> Result<Vec<Message>, Error> {
    let app = Echo::new().with_checkpointer(Sqlite::open(file).await?);
    let thread = app.thread("chat");
    let messages = thread.invoke(said).await?.done()?.messages.clone();
    thread.prune(1).await?;
    Ok(messages)
}
