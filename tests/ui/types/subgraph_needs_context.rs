use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

struct Db;

fn lookup(_: &Chat, _: &Ctx<Db>) {}

graph! { Research<Chat, Db> { nodes { lookup } START -> lookup -> END; } }

graph! {
    Support<Chat> {
        nodes { research: Research }
        START -> research -> END;
    }
}

fn main() {}
