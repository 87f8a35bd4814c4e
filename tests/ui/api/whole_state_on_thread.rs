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

async fn run() -> Result<(), stategraph::Error> {
    let thread = Support::new().with_checkpointer(Memory::new()).thread("a");
    thread.invoke(Chat::default()).await?.done()?;
    Ok(())
}

fn main() {}
