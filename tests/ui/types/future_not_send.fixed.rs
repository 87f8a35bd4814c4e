use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

async fn greet(_: &Chat) -> ChatUpdate {
    let name = std::sync::Arc::new("Ada");
    std::future::ready(()).await;
    Chat::update().topic(*name)
}

graph! {
    Support<Chat> {
        nodes { greet }
        START -> greet -> END;
    }
}

fn main() {}
