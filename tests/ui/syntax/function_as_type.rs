use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

fn greet(_: &Chat) {}

graph! {
    Support<Chat> {
        nodes { welcome: greet }
        START -> welcome -> END;
    }
}

fn main() {
    let _ = Support::new();
}
