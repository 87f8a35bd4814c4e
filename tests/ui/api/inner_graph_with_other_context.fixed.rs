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

struct Db;

async fn consult(_: &Chat, ctx: &Ctx<Db>) -> Result<ChatUpdate, NodeError> {
    let inner = Support::new().invoke_within(&ctx.without_context(), Chat::update()).await?;
    Ok(Chat::update().turns(inner.turns))
}

fn main() {}
