use stategraph::prelude::*;

struct Index(String);

/// Searches the web.
#[tool]
fn search(runtime: ToolRuntime<(), Index>) -> String {
    runtime.context().0.clone()
}

fn build(model: stategraph::model::ScriptedModel) -> Result<Agent<MessagesState, Index>, stategraph::Error> {
    create_agent(model).context::<Index>().tools(tools![search]).build()
}

fn main() {}
