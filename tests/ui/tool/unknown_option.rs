use stategraph::prelude::*;

/// Searches the web.
#[tool(description = "Searches.")]
fn search(query: String) -> String {
    query
}

fn main() {}
