use stategraph::prelude::*;

struct Hit;

/// Searches the web.
#[tool]
fn search() -> Hit {
    Hit
}

fn main() {}
