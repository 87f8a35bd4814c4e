use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

struct Db;

struct Services {
    db: Db,
}

impl stategraph::Provides<Db> for Services {
    fn provide(&self) -> &Db {
        &self.db
    }
}

fn lookup(_: &Chat, _: &Ctx<Db>) {}

graph! {
    Support<Chat, Services> {
        nodes { lookup }
        START -> lookup -> END;
    }
}

fn main() {}
