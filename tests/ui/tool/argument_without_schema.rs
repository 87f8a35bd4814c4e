use stategraph::prelude::*;

#[derive(serde::Deserialize)]
struct Query(String);

/// Searches the web.
#[tool]
fn search(query: Query) -> String {
    query.0
}

fn main() {}
