use stategraph::prelude::*;

type Runtime = ToolRuntime<MessagesState>;

/// Counts the messages so far.
#[tool]
fn length(runtime: Runtime) -> usize {
    runtime.state().messages.len()
}

fn main() {}
