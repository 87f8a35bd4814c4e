use stategraph::prelude::*;

struct Index(String);

/// Searches the web.
#[tool]
fn search(runtime: ToolRuntime<(), Index>) -> String {
    runtime.context().0.clone()
}

fn main() {}
