use stategraph::prelude::*;

/// Searches the web.
#[tool]
async fn search() -> Result<String, String> {
    Err("not found".into())
}

fn main() {}
