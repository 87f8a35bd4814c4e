use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
}

fn reply(_: &Chat) -> ChatUpdate {
    Chat::update().turns(1)
}

graph! {
    Support<Chat> {
        nodes { reply }
        START -> reply -> END;
    }
}

async fn approve(thread: stategraph::Thread<Support>, asked: stategraph::Asked<AskYesNo>) -> Result<(), stategraph::Error> {
    thread.answer(true).await?.done()?;
    Ok(())
}

fn main() {}
