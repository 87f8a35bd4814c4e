use stategraph::prelude::*;

/// Searches the web.
#[tool]
fn search(ctx: &Ctx) -> i64 {
    ctx.step()
}

fn main() {}
