use stategraph::prelude::*;

/// Searches the web.
#[tool]
fn search(runtime: ToolRuntime) -> i64 {
    runtime.step()
}

fn main() {}
