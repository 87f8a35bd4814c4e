use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    urgent: bool,
}

fn main() {
    let _ = Chat::update().urgent(true);
}
