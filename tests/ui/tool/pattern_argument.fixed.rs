use stategraph::prelude::*;

/// Searches the web.
#[tool]
fn search(from: u32, to: u32) -> u32 {
    to - from
}

fn main() {}
