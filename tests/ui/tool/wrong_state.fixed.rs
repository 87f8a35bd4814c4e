use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add_messages)]
    messages: Vec<Message>,
    name: String,
}

/// Searches the web.
#[tool]
fn search(runtime: ToolRuntime<Chat>) -> String {
    runtime.state().name.clone()
}

fn build(model: stategraph::model::ScriptedModel) -> Result<Agent<Chat>, stategraph::Error> {
    create_agent(model).state::<Chat>().tools(tools![search]).build()
}

fn main() {}
