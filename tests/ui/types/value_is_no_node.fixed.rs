use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

struct Greeter;

impl Node<Chat> for Greeter {
    type Output = ChatUpdate;

    async fn run(&self, _: &Chat, _: &Ctx) -> Result<ChatUpdate, NodeError> {
        Ok(Chat::update().topic("greeting"))
    }
}

graph! {
    Support<Chat> {
        nodes { greet: Greeter }
        START -> greet -> END;
    }
}

fn main() {}
