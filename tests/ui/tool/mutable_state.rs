use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add_messages)]
    messages: Vec<Message>,
    name: String,
}

/// Searches the web.
#[tool]
fn set_name(name: String, chat: &mut Chat) {
    chat.name = name;
}

fn main() {}
