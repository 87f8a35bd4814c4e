use stategraph::prelude::*;

#[tool]
fn search(query: String) -> String {
    query
}

fn listed() -> Vec<Tool> {
    tools![search]
}

fn main() {}
