use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

struct Db;

fn lookup(_: &Chat, _: &Ctx<Db>) {}

graph! {
    Support<Chat, Db> {
        nodes { lookup }
        START -> lookup -> END;
    }
}

async fn run() -> Result<(), stategraph::Error> {
    let app = Support::new().with_checkpointer(Memory::new()).with_context(Db);
    app.thread("a").invoke(Chat::update()).await?.done()?;
    Ok(())
}

fn main() {}
