use stategraph::prelude::*;

/// Searches the web.
#[tool]
struct Search;

fn main() {}
