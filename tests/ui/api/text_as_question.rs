use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
}

fn ask(_: &Chat, ctx: &Ctx) -> Result<ChatUpdate, NodeError> {
    ctx.interrupt("Go on?")?;
    Ok(Chat::update())
}

fn main() {}
