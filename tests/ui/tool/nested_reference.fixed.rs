use stategraph::prelude::*;

/// Searches the web.
#[tool]
fn search(site: Option<String>) -> bool {
    site.is_some()
}

fn main() {}
