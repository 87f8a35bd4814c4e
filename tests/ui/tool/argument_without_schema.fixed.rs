use stategraph::prelude::*;

#[derive(serde::Deserialize, stategraph::agent::schemars::JsonSchema)]
#[schemars(crate = "stategraph::agent::schemars")]
struct Query(String);

/// Searches the web.
#[tool]
fn search(query: Query) -> String {
    query.0
}

fn main() {}
