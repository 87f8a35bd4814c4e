use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat(String);

fn main() {
    let _: ChatUpdate = Chat::update();
}
