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

fn main() {}
