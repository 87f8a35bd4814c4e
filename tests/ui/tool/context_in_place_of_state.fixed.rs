use stategraph::{model::ScriptedModel, prelude::*};

struct Session;

/// Gives the id of this call.
#[tool]
fn call_id(runtime: ToolRuntime<(), Session>) -> String {
    runtime.tool_call_id().into()
}

fn build(model: ScriptedModel) -> Result<Agent<MessagesState, Session>, stategraph::Error> {
    let agent = create_agent(model).context::<Session>();
    agent.tools(tools![call_id]).build()
}

fn main() {}
