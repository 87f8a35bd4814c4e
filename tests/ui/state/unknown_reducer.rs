use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add_mesages)]
    messages: Vec<Message>,
}

fn main() {
    let _ = Chat::update().messages(Message::user("Hi"));
}
