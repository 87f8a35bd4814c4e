use stategraph::prelude::*;

/// Searches the web.
#[tool]
fn search(query: String) -> String {
    query
}

fn main() {}
