use stategraph::prelude::*;

struct Index(String);

type AppCtx = Ctx<Index>;

/// Searches the web.
#[tool]
fn search(ctx: &AppCtx) -> String {
    ctx.context().0.clone()
}

fn main() {}
