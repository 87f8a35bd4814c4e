use stategraph::prelude::*;

/// Searches the web.
#[tool]
async fn search() -> Result<String, u16> {
    Err(404)
}

fn main() {}
