use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

#[derive(GraphState, Clone, Default)]
struct Order {
    paid: bool,
}

async fn reply(_: &Chat) -> ChatUpdate {
    Chat::update().turns(1)
}

graph! {
    Support<Chat> {
        nodes { reply }
        START -> reply -> END;
    }
}

async fn run() -> Result<(), stategraph::Error> {
    Support::new().invoke(Chat::update()).await?;
    Ok(())
}

fn main() {}
