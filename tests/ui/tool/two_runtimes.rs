use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add_messages)]
    messages: Vec<Message>,
    name: String,
}

/// Searches the web.
#[tool]
fn search(one: ToolRuntime<Chat>, other: ToolRuntime<(), u32>) -> String {
    format!("{} {}", one.state().name, other.context())
}

fn main() {}
