use stategraph::prelude::*;

struct Engine(String);

/// Searches the web.
#[tool]
fn search(query: String, runtime: ToolRuntime<(), Engine>) -> String {
    query + &runtime.context().0
}

fn main() {}
