use stategraph::prelude::*;

/// Searches the web.
#[tool]
fn search(site: Option<&str>) -> bool {
    site.is_some()
}

fn main() {}
