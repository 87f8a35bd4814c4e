use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

struct Db;

struct Lookup;

impl Node<Chat, Db> for Lookup {
    type Output = ();

    async fn run(&self, _: &Chat, _: &Ctx<Db>) -> Result<(), NodeError> {
        Ok(())
    }
}

graph! {
    Support<Chat, Db> {
        nodes { lookup: Lookup }
        START -> lookup -> END;
    }
}

fn main() {}
