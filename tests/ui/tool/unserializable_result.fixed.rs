use stategraph::prelude::*;

#[derive(serde::Serialize)]
struct Hit;

/// Searches the web.
#[tool]
fn search() -> Hit {
    Hit
}

fn main() {}
