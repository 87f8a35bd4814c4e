use stategraph::prelude::*;

/// Searches the web.
#[tool]
fn search<Q: ToString>(query: Q) -> String {
    query.to_string()
}

fn listed() -> Vec<Tool> {
    tools![search]
}

fn main() {}
