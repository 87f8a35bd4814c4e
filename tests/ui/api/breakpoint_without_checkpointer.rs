use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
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
    let support = Support::new();
    let _ = support.invoke(Chat::update()).interrupt_before([SupportNode::Reply]).await?;
    Ok(())
}

fn main() {}
