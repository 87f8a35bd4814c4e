use stategraph::prelude::*;

struct Engine;

impl Engine {
    /// Searches the web.
    #[tool]
    fn search(&self, query: String) -> String {
        query
    }
}

fn main() {}
