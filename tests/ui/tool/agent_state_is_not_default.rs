use stategraph::prelude::*;

#[derive(GraphState, Clone)]
struct Chat {
    #[reducer(add_messages)]
    messages: Vec<Message>,
}

/// Counts the messages so far.
#[tool]
fn length(runtime: ToolRuntime<Chat>) -> usize {
    runtime.state().messages.len()
}

fn main() {
    let _ = create_agent(ScriptedModel::new()).state::<Chat>().tools(tools![length]).build();
}
