use stategraph::prelude::*;

struct Index(String);

/// Searches the web.
#[tool]
fn search(runtime: ToolRuntime<(), Index>) -> String {
    runtime.context().0.clone()
}

fn main() {
    let tools: Vec<Tool<MessagesState, Index>> = tools![search];
    let _ = create_agent(ScriptedModel::new()).context::<Index>().tools(tools);
}
