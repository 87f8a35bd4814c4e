use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add_messages)]
    messages: Vec<Message>,
    name: String,
}

/// Searches the web.
#[tool]
fn search(runtime: ToolRuntime<Chat, u32>) -> String {
    format!("{} {}", runtime.state().name, runtime.context())
}

fn main() {}
