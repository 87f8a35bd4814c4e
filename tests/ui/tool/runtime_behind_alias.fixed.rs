use stategraph::prelude::*;

/// Counts the messages so far.
#[tool]
fn length(runtime: ToolRuntime<MessagesState>) -> usize {
    runtime.state().messages.len()
}

fn main() {}
